"""The address of each thing that has a page."""

from urllib.parse import quote, urlencode


def _under(path: str, name: str) -> str:
    return f"/{path}/{quote(name, safe='@')}"


def jobs(**filters: object) -> str:
    query = urlencode({name: value for name, value in filters.items() if value}, doseq=True)
    return f"/jobs?{query}".rstrip("?")


def job(global_job_id: str) -> str:
    return _under("jobs", global_job_id)


def job_by_id(job_id: str, schedd: str) -> str:
    return f"{job(job_id)}?{urlencode({'schedd': schedd})}"


def user(owner: str) -> str:
    return _under("users", owner)


def machine(name: str) -> str:
    return _under("machines", name)


def project(name: str) -> str:
    return jobs(project=name)


def site(name: str) -> str:
    return jobs(site=name)


def workflow(workflow_id: str, schedd: str | None) -> str:
    return f"{_under('workflows', schedd or '-')}/{quote(workflow_id, safe=':')}"


def logs(global_job_id: str) -> str:
    return _under("logs", global_job_id)
