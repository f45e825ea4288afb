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
from typing import Any, cast
from urllib.parse import quote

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
from condorscope.model.units.periods import time_zone
from condorscope.model.units.times import iso_time
from condorscope.outputs.exports import compact_json
from condorscope.outputs.job_columns import state_of
from condorscope.web import common_view, links, time_axis
from condorscope.web.caveats import caveats_for
from condorscope.web.context import Services
from condorscope.web.forms import FormState, refusal_of
from condorscope.web.page_address import PageAddress, is_page
from condorscope.web.routes.modules import menu
from condorscope.web.zones import PageZones, browser_zone, with_local_times

_WEB = Path(__file__).parent
_VIEWS = {
    file.parent.name: import_module(f"condorscope.web.routes.{file.parent.name}.view")
    for file in _WEB.glob("routes/*/view.py")
}


def _before(then: datetime | None, now: datetime | None) -> str:
    """Writes how long before `now` something was."""
    return formatting.duration((now - then).total_seconds() if then and now else None)


def _with_code(text: str) -> Markup:
    """Writes an analysis's sentence, with local times, and what is between backticks as code."""
    escaped = str(escape(with_local_times(str(text))))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped))


def _attributes(given: dict[str, object]) -> Markup:
    """Writes HTML attributes, with a hyphen for each underscore. True gives a bare attribute."""
    return Markup("").join(
        Markup(' {}="{}"').format(name.replace("_", "-"), "" if value is True else value)
        for name, value in given.items()
        if value is not None and value is not False
    )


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
    "minute": formatting.minute,
    "local_times": with_local_times,
    "attributes": _attributes,
    "label": formatting.label,
    "hours": formatting.hours,
    "lower_bound": formatting.lower_bound,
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
    "time_axis": time_axis,
    "common": common_view,
    "DASH": formatting.DASH,
}


def _address_of(request: Request) -> PageAddress:
    """The address that the route has read. A download, or an error that came first, has none."""
    if address := getattr(request.state, "address", None):
        return cast(PageAddress, address)
    zone = browser_zone(request) if is_page(request.url.path) else "UTC"
    return PageAddress(QueryParams(), PageZones(zone, None, None))


def _link_makers(request: Request, address: PageAddress) -> dict[str, Any]:
    """The values with which a template writes addresses."""
    root, ranged_pages = (
        request.app.state.services.settings.path_prefix,
        request.app.state.ranged_pages,
    )
    query, at = address.typed, getattr(request.state, "at", None)
    if at is not None:
        # Words such as `2 hours ago` would mean another moment in each link that is followed.
        at = iso_time(at)
        query = QueryParams(links.changed_query(query.multi_items(), at=at)[1:])
    this_page = partial(links.changed_query, query.multi_items())

    def url(target: str, keep_range: bool = True) -> str:
        return links.with_prefix(root, address.link(target, ranged_pages if keep_range else None))

    return {
        "root": root,
        "path": request.url.path,
        "address": address,
        "query": query,
        "at": at,
        "url": url,
        "this_page": this_page,
        "own_address": quote(request.scope["path"]) + this_page().rstrip("?"),
        # The query with which an export or the JSON twin answers the page's question.
        "for_api": partial(links.changed_query, address.for_api, **({"at": at} if at else {})),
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
    authenticator, viewer = request.app.state.authenticator, NOBODY
    with suppress(UserError):
        viewer = authenticator.viewer_of(request)
    address, refusal = _address_of(request), refusal_of(request)
    linking = _link_makers(request, address)
    twin = f"{json_twin}{linking['for_api']().rstrip('?')}" if json_twin and not refusal else None
    frame = {
        "mode": services.snapshot().mode,
        "caveats": caveats_for(request, values.values()),
        "banner": services.banner,
        "is_simulated": services.is_simulated,
        "menu": menu(viewer, request.url.path),
        "viewer": viewer,
        "takes_passwords": authenticator.takes_passwords,
        "refresh_seconds": max(services.settings.interval, 1),
        "version": __version__,
        "json_twin": twin,
        "was_posted": request.method != "GET" or bool(refusal and refusal.form is not None),
        "refused_input": refusal,
        "form_state": partial(FormState, refusal=refusal),
    }
    view = {"view": _VIEWS.get(template.partition("/")[0])}
    with formatting.dates_in(time_zone(address.zones.shown)):
        html = _templates.get_template(template).render(view | values | linking | frame)
    root = linking["root"]
    link = {"Link": f'<{root}{twin}>; rel="alternate"; type="application/json"'} if twin else None
    return HTMLResponse(
        html, refusal.status if refusal and status_code == 200 else status_code, link
    )


def standalone_file(template: str, **values: object) -> str:
    """Renders a template that has no frame and no link, and so needs no request."""
    view = _VIEWS.get(template.partition("/")[0])
    return _templates.get_template(template).render(values, view=view, version=__version__)
