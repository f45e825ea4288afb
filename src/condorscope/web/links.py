"""The address of each thing that has a page.

These addresses lack the path prefix. A template adds it with `url(...)`, and the middleware adds it
to a redirect.
"""

from collections.abc import Callable, Iterable
from urllib.parse import urlencode

from condorscope.analysis.search_box import NameMatch
from condorscope.model.pages import contributor as contributor
from condorscope.model.pages import job as job
from condorscope.model.pages import job_by_id as job_by_id
from condorscope.model.pages import jobs as jobs
from condorscope.model.pages import logs as logs
from condorscope.model.pages import machine as machine
from condorscope.model.pages import problem as problem
from condorscope.model.pages import problems as problems
from condorscope.model.pages import project as project
from condorscope.model.pages import schedd as schedd
from condorscope.model.pages import site as site
from condorscope.model.pages import user as user
from condorscope.model.pages import with_query as with_query
from condorscope.model.pages import workflow as workflow

ACCOUNTING: tuple[str, ...] = ("/contributors", "/sites", "/projects", "/map", "/report")


def at_moment(address: str, at: str | None) -> str:
    """Adds `at` to the address of the overview or the mosaic. Other entries of the menu lack it."""
    return f"{address}?{urlencode({'at': at})}" if at and address in ("/", "/mosaic") else address


def with_prefix(prefix: str, address: str) -> str:
    """Puts the path prefix before an address, unless that is relative to the present page."""
    return prefix + address if address.startswith("/") else address


def changed_query(parameters: Iterable[tuple[str, str]], /, **changes: object) -> str:
    """Returns the present page's relative address with some parameters changed. None drops one."""
    kept = [(name, value) for name, value in parameters if name not in changes]
    given = [(name, value) for name, value in changes.items() if value is not None]
    return f"?{urlencode([*kept, *given], doseq=True)}"


_PAGES_BY_KIND: dict[str, Callable[[str], str]] = {
    "job": job,
    "user": user,
    "owner": user,
    "machine": machine,
    "project": project,
    "site": site,
    "contributor": contributor,
}


def named(kind: str, name: str) -> str:
    """Returns the page of a job, user, machine, project, site or contributor."""
    return _PAGES_BY_KIND[kind](name)


def of_match(match: NameMatch) -> str:
    """Returns the page of something that the search box found."""
    if match.kind == "workflow":
        return workflow(match.key, match.schedd)
    if match.kind == "institution":
        return with_query("/projects", name=match.key)
    return named(match.kind, match.key)
