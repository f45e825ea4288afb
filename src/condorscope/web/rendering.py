"""Turns a result into a page."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from condorscope import __version__
from condorscope.auth.viewer import NOBODY
from condorscope.model.errors import UserError
from condorscope.model.jobs.endings import result_name
from condorscope.model.units import formatting
from condorscope.outputs import report_columns
from condorscope.outputs.exports import compact_json
from condorscope.outputs.job_columns import state_of
from condorscope.web import links
from condorscope.web.context import Services

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader([Path(__file__).with_name(n) for n in ("templates", "routes")]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


_ADDRESS = re.compile(r'(\s(?:href|src|action)=")/')


def _before(then: datetime | None, now: datetime | None) -> str:
    return formatting.duration((now - then).total_seconds() if then and now else None)


def _with_code(text: str) -> Markup:
    """What stands between backticks becomes code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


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
    "amount": formatting.amount,
    "before": _before,
    "result": lambda result: formatting.DASH if result is None else result_name(result),
    "job_state": state_of,
    "json": compact_json,
    # Within a script element only a < could end it, and entities are not read.
    "script_json": lambda value: Markup(compact_json(value).replace("<", "\\u003c")),
    "with_code": _with_code,
    "usage_columns": report_columns.usage_columns,
    "range_in_words": report_columns.range_in_words,
    "gaps_in_words": report_columns.gaps_in_words,
    "coverage_in_words": report_columns.coverage_in_words,
}
_templates.globals |= {
    "links": links,
    "style_sheet": lambda: Markup((Path(__file__).parent / "static/style.css").read_text()),
}


def page(
    request: Request,
    template: str,
    status_code: int = 200,
    json_twin: str | None = None,
    **values: object,
) -> HTMLResponse:
    services: Services = request.app.state.services

    def this_page(**changes: object) -> str:
        """This page's address with some parameters changed; None drops one."""
        kept = [(k, v) for k, v in request.query_params.multi_items() if k not in changes]
        query = urlencode(
            [*kept, *((k, v) for k, v in changes.items() if v is not None)], doseq=True
        )
        return f"?{query}"

    twin = f"{json_twin}{this_page().rstrip('?')}" if json_twin else None
    gate, root, viewer = request.app.state.gate, services.backend.settings.path_prefix, NOBODY
    with suppress(UserError):
        viewer = gate.viewer_of(request)
    html = _templates.get_template(template).render(
        mode=services.backend.snapshot().mode,
        viewer=viewer,
        takes_passwords=gate.takes_passwords,
        root=root,
        refresh_seconds=max(services.backend.settings.interval, 1),
        version=__version__,
        path=request.url.path,
        query=request.query_params,
        this_page=this_page,
        json_twin=twin,
        **values,
    )
    # No text can pass for an attribute, since its quotes are escaped.
    html = _ADDRESS.sub(rf"\1{root}/", html) if root else html
    link = {"Link": f'<{root}{twin}>; rel="alternate"; type="application/json"'} if twin else None
    return HTMLResponse(html, status_code, link)
