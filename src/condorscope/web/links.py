"""The address of each thing that has a page."""

from collections.abc import Callable
from urllib.parse import quote, urlencode

from condorscope.analysis.pool.conditions import Condition, Finding
from condorscope.analysis.search_box import NameMatch

ACCOUNTING = ("/contributors", "/sites", "/projects", "/map", "/report")


def _under(path: str, name: str) -> str:
    return f"/{path}/{quote(name, safe='@')}"


def with_query(path: str, /, **parameters: object) -> str:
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


def of_match(match: NameMatch) -> str:
    if match.kind == "workflow":
        return workflow(match.key, match.schedd)
    pages: dict[str, Callable[[str], str]] = {
        "job": job,
        "user": user,
        "machine": machine,
        "project": project,
        "site": site,
    }
    return pages[match.kind](match.key)


def cause_of(finding: Finding) -> str:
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
