"""Turns a result into a page."""

from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from condorscope import __version__
from condorscope.analysis.viewer import viewer_for
from condorscope.outputs import words
from condorscope.web.context import Services

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _before(then: datetime | None, now: datetime | None) -> str:
    return words.duration((now - then).total_seconds() if then and now else None)


_templates.filters |= {
    "count": words.count,
    "plural": words.plural,
    "size": words.size,
    "percent": words.percent,
    "duration": words.duration,
    "date": words.date,
    "label": words.label,
    "before": _before,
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
    html = _templates.get_template(template).render(
        mode=services.snapshot().mode,
        viewer=viewer_for(services.settings),
        refresh_seconds=max(services.settings.interval, 1),
        version=__version__,
        path=request.url.path,
        this_page=this_page,
        json_twin=twin,
        **values,
    )
    link = {"Link": f'<{twin}>; rel="alternate"; type="application/json"'} if twin else None
    return HTMLResponse(html, status_code, link)
