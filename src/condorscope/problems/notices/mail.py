"""Renders the templates of notices, and makes links to the server's pages."""

import socket
from functools import cache

import jinja2

from condorscope.model.units import formatting
from condorscope.problems.notices.text import one_line
from condorscope.settings.schema import Settings


def public_url(settings: Settings) -> str:
    """What links start with, without a last slash."""
    if settings.notify.public_url:
        return settings.notify.public_url
    host, port = settings.listen_address.host, settings.listen_address.port
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{settings.path_prefix}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("condorscope.problems.notices"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    names = "count", "plural", "hours", "size", "percent", "duration", "span", "date"
    environment.filters |= {name: getattr(formatting, name) for name in names}
    environment.filters["one_line"] = one_line
    return environment


def render_mail(template: str, **values: object) -> str:
    """Renders a file in `templates/`. One named *.html escapes every value.

    An HTML mail extends `frame.html`, which needs `title` and `public_url`, and has the blocks
    `content` and `footer`. `parts.html` has macros for headings and links.
    """
    return _environment().get_template(template).render(values).strip() + "\n"
