"""The address of each thing that has a page.

These addresses lack the path prefix. A template adds it with `url(...)`, and the middleware adds it
to a redirect.
"""

from collections.abc import Callable, Iterable
from urllib.parse import quote, urlencode

from condorscope.analysis.pool.conditions import Condition, Finding
from condorscope.analysis.search_box import NameMatch

ACCOUNTING = ("/contributors", "/sites", "/projects", "/map", "/report")


def _under(path: str, name: str) -> str:
    return f"/{path}/{quote(name, safe='@')}"


def with_prefix(prefix: str, address: str) -> str:
    """Puts the path prefix before an address, unless that is relative to the present page."""
    return prefix + address if address.startswith("/") else address


def changed_query(parameters: Iterable[tuple[str, str]], /, **changes: object) -> str:
    """Returns the present page's relative address with some parameters changed. None drops one."""
    kept = [(name, value) for name, value in parameters if name not in changes]
    given = [(name, value) for name, value in changes.items() if value is not None]
    return f"?{urlencode([*kept, *given], doseq=True)}"


def with_query(path: str, /, **parameters: object) -> str:
    """Adds to a path those parameters that have a value."""
    query = urlencode({name: value for name, value in parameters.items() if value}, doseq=True)
    return f"{path}?{query}".rstrip("?")


def jobs(**filters: object) -> str:
    return with_query("/jobs", **filters)


def job(global_job_id: str) -> str:
    return _under("jobs", global_job_id)


def job_by_id(job_id: str, schedd: str) -> str:
    return f"{job(job_id)}?{urlencode({'schedd': schedd})}"


def user(owner: str) -> str:
    return _under("users", owner)


def machine(name: str) -> str:
    return _under("machines", name)


def project(name: str) -> str:
    return _under("projects", name)


def site(name: str) -> str:
    return _under("sites", name)


def contributor(name: str) -> str:
    return _under("contributors", name)


def workflow(workflow_id: str, schedd: str | None) -> str:
    return f"{_under('workflows', schedd or '-')}/{quote(workflow_id, safe=':')}"


def logs(global_job_id: str) -> str:
    return _under("logs", global_job_id)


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
    return named(match.kind, match.key)


def cause_of(finding: Finding) -> str:
    """Returns the page, or the part of the overview, that shows more about a finding."""
    subject = finding.subject
    return {
        Condition.SCHEDD_OVERLOADED: "#health",
        Condition.NEGOTIATOR_STALLED: "#health",
        Condition.HOLD_SURGE: jobs(status="held", schedd=subject),
        Condition.IDLE_BESIDE_FREE_CORES: with_query("/waiting", pool=subject),
        Condition.BLACK_HOLE: "/failures",
        Condition.MACHINE_MISSING: machine(subject) if subject else "/machines?presence=missing",
        Condition.GPU_MISSING: "/gpus?state=missing",
        Condition.GPU_READING_OLD: with_query("/gpus", name=subject),
        Condition.HISTORY_GAP: "#history-notices",
        Condition.STORE_FAILING: "#history-notices",
        Condition.FEED_LAGGING: "#feeds",
        Condition.DISK_FILLING: "#disk",
    }.get(finding.condition, "#sources")
