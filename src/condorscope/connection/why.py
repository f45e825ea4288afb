"""Asks why a job is not running: of a server, or else of the pool."""

import re
from contextlib import ExitStack

from condorscope.analysis.why.answer import WhyAnswer
from condorscope.connection.target import Target
from condorscope.model.caveats import Caveat
from condorscope.model.errors import UsageError


def parse_job_id(written: str) -> tuple[str, str | None]:
    """Reads 123.0, a cluster such as 123, or a GlobalJobId. Returns the id and any schedd in it."""
    pattern = r"(?:([^#]+)#)?([0-9]{1,12})(?:\.([0-9]{1,12})?)?(?:#[0-9]+)?"
    if not (found := re.fullmatch(pattern, written.strip())):
        raise UsageError(f"{written!r} is not a job id. Write it as 123.0.")
    return f"{int(found[2])}.{int(found[3])}" if found[3] else str(int(found[2])), found[1]


def ask_why(
    target: Target, job_id: str, schedd: str | None, node: str | None
) -> tuple[WhyAnswer, list[Caveat]]:
    """Returns the answer for a job, a cluster or a DAG's node, and what its data lacks."""
    key, own_schedd = parse_job_id(job_id)
    schedd = schedd or own_schedd
    with ExitStack() as stack:
        if client := target.chosen_routes(stack):
            return client.get(WhyAnswer, f"why/{key}", schedd=schedd, node=node), client.caveats
        from condorscope.analysis.why.explanation import JobExplainer
        from condorscope.analysis.workflows.lookup import direct_sources
        from condorscope.analysis.workflows.why import why_of_job
        from condorscope.auth.viewer import LOCAL_USER
        from condorscope.collect.direct import open_direct_pool

        direct = stack.enter_context(open_direct_pool(target.given))
        explainer = JobExplainer(direct, direct.options.hosts, direct.options.search_seconds)
        return why_of_job(explainer, direct_sources(direct), LOCAL_USER, key, schedd, node), []
