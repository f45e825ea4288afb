"""`condorscope why`"""

import re
from typing import Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import keep_caveats, print_json, print_section, print_table, printable
from condorscope.model.errors import UsageError


def why(
    job_id: Annotated[str, typer.Argument(help="Such as 123.0, or a cluster: 123.")],
    schedd: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, whichever has the job.")
    ] = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="That node of this DAG.")] = None,
    pool: options.Pools = None,
    server: options.Server = None,
    as_json: options.AsJson = False,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Say why a job is not running, and what to do about it."""
    from condorscope.analysis.why.answer import WhyAnswer
    from condorscope.settings.presence import settings_if_any

    found = re.fullmatch(
        r"(?:([^#]+)#)?([0-9]{1,12})(?:\.([0-9]{1,12})?)?(?:#[0-9]+)?", job_id.strip()
    )
    if not found:
        raise UsageError(f"{job_id!r} is not a job id. Write it as 123.0.")
    cluster, proc, schedd = int(found[2]), found[3], schedd or found[1]
    key = f"{cluster}.{int(proc)}" if proc else str(cluster)
    settings = settings_if_any({"pool": pool, "server": server, "deadline": deadline}, config)
    if settings and settings.server and not pool:
        from condorscope.server_client import remote

        with remote(settings) as client:
            answer = client.get(WhyAnswer, f"why/{key}", schedd=schedd, node=node)
            keep_caveats(client.caveats)
    else:
        from condorscope.analysis.why.explanation import JobExplainer
        from condorscope.analysis.workflows.lookup import direct_sources
        from condorscope.analysis.workflows.why import why_of_job
        from condorscope.auth.viewer import LOCAL_USER
        from condorscope.collect.direct import open_direct_pool

        with open_direct_pool(settings) as direct:
            explainer = JobExplainer(direct, direct.options.hosts, direct.options.search_seconds)
            answer = why_of_job(explainer, direct_sources(direct), LOCAL_USER, key, schedd, node)
    if as_json:
        print_json(answer)
        return
    print(printable(f"Job {answer.job_id} on {answer.schedd}: {answer.summary}"))
    print_section("What to do", answer.suggestions)
    print_section("Evidence", answer.evidence)
    if slots := answer.slots:
        print(
            f"\nSlots: {slots.total:,} in all, {slots.admitted_by_job:,} fit it when empty, "
            f"{slots.willing:,} of those would take it, {slots.free_now:,} free for it now.\n"
        )
        rows = (
            [f"{c.slots:,}", f"{c.machines:,}", "blocks" * c.blocking, c.text]
            for c in answer.clauses
        )
        print_table(["Slots", "Machines", "", "Clause of its Requirements"], rows, numbers=(0, 1))
