"""Turns a result into a page.

A page's template lies in its folder under `routes/`, and has that folder's `view.py` as `view`.
A part that is shown on another folder's page finds its own as `views.FOLDER`.
The frame and the macros that pages share lie in `templates/`, and their helpers in `common_view`.
"""

import re
from contextlib import suppress
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape
from starlette.datastructures import QueryParams

from condorscope import __version__
from condorscope.auth.viewer import NOBODY
from condorscope.model.errors import UserError
from condorscope.model.jobs.endings import result_name
from condorscope.model.units import formatting
from condorscope.model.units.times import iso_time
from condorscope.outputs.exports import compact_json
from condorscope.outputs.job_columns import state_of
from condorscope.web import common_view, links
from condorscope.web.caveats import caveats_for
from condorscope.web.context import Services
from condorscope.web.routes.modules import menu

_WEB = Path(__file__).parent
_VIEWS = {
    file.parent.name: import_module(f"condorscope.web.routes.{file.parent.name}.view")
    for file in _WEB.glob("routes/*/view.py")
}


def _before(then: datetime | None, now: datetime | None) -> str:
    """Writes how long before `now` something was."""
    return formatting.duration((now - then).total_seconds() if then and now else None)


def _with_code(text: str) -> Markup:
    """Escapes a text, and marks what stands between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader([_WEB / "templates", _WEB / "routes"]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "count": formatting.count,
    "plural": formatting.plural,
    "size": formatting.size,
    "percent": formatting.percent,
    "duration": formatting.duration,
    "date": formatting.date,
    "label": formatting.label,
    "hours": formatting.hours,
    "span": formatting.span,
    "resource": formatting.resource,
    "ad_value": formatting.ad_value,
    "amount": formatting.amount,
    "words": common_view.words,
    "first_few": common_view.first_few,
    "before": _before,
    "result": lambda result: formatting.DASH if result is None else result_name(result),
    "job_state": state_of,
    "json": compact_json,
    # Within a script element only a < could end it, and entities are not read.
    "script_json": lambda value: Markup(compact_json(value).replace("<", "\\u003c")),
    "with_code": _with_code,
}
_templates.globals |= {
    "views": _VIEWS,
    "links": links,
    "common": common_view,
    "DASH": formatting.DASH,
}


def page(
    request: Request,
    template: str,
    status_code: int = 200,
    json_twin: str | None = None,
    **values: object,
) -> HTMLResponse:
    """Renders a template with `values`. `json_twin` is the path that gives the same as JSON."""
    services: Services = request.app.state.services
    query, at = request.query_params, getattr(request.state, "at", None)
    if at is not None:
        # Words such as `2 hours ago` would mean another moment in each link that is followed.
        at = iso_time(at)
        query = QueryParams(links.changed_query(query.multi_items(), at=at)[1:])
    this_page = partial(links.changed_query, query.multi_items())
    twin = f"{json_twin}{this_page().rstrip('?')}" if json_twin else None
    authenticator, root, viewer = (
        request.app.state.authenticator,
        services.settings.path_prefix,
        NOBODY,
    )
    with suppress(UserError):
        viewer = authenticator.viewer_of(request)
    html = _templates.get_template(template).render(
        {"view": _VIEWS.get(template.partition("/")[0])} | values,
        mode=services.snapshot().mode,
        caveats=caveats_for(request, values.values()),
        banner=services.banner,
        is_simulated=services.is_simulated,
        menu=menu(viewer, request.url.path),
        viewer=viewer,
        takes_passwords=authenticator.takes_passwords,
        root=root,
        refresh_seconds=max(services.settings.interval, 1),
        version=__version__,
        path=request.url.path,
        query=query,
        at=at,
        url=partial(links.with_prefix, root),
        this_page=this_page,
        json_twin=twin,
    )
    link = {"Link": f'<{root}{twin}>; rel="alternate"; type="application/json"'} if twin else None
    return HTMLResponse(html, status_code, link)


def standalone_file(template: str, **values: object) -> str:
    """Renders a template that has no frame and no link, and so needs no request."""
    view = _VIEWS.get(template.partition("/")[0])
    return _templates.get_template(template).render(values, view=view, version=__version__)
