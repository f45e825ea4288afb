"""The addresses of the pages that other parts link to, without the server's own address."""

from urllib.parse import quote, urlencode


def _under(path: str, name: str) -> str:
    return f"/{path}/{quote(name, safe='@')}"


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


def schedd(name: str) -> str:
    return _under("schedds", name)


def problem(problem_id: str) -> str:
    return _under("problems", problem_id)


def problems(**filters: object) -> str:
    return with_query("/problems", **filters)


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
