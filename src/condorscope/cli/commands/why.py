"""`condorscope why`"""

import re
from typing import Annotated
from urllib.parse import quote

import typer

from condorscope.cli import options
from condorscope.cli.terminal import note, print_section, print_table, printable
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
    from condorscope.outputs.exports import to_json
    from condorscope.settings.load import load_settings

    found = re.fullmatch(
        r"(?:([^#]+)#)?([0-9]{1,12})(?:\.([0-9]{1,12})?)?(?:#[0-9]+)?", job_id.strip()
    )
    if not found:
        raise UsageError(f"{job_id!r} is not a job id. Write it as 123.0.")
    cluster, proc, schedd = int(found[2]), int(found[3]) if found[3] else None, schedd or found[1]
    settings = load_settings({"pool": pool, "server": server, "deadline": deadline}, config)
    if settings.server and not pool:
        from condorscope.cli.connection import connect

        with connect(settings, data_was_named=False) as client:
            answer = client.get(
                WhyAnswer, f"why/{quote(f'{cluster}.{proc or 0}')}", schedd=schedd, node=node
            )
    else:
        from condorscope.analysis.why.direct import pool_at_hand
        from condorscope.analysis.workflows.direct import why_at_hand

        with pool_at_hand(settings) as at_hand:
            answer = why_at_hand(at_hand, cluster, proc, schedd, node)
    if as_json:
        print(to_json(answer))
        return
    print(printable(f"Job {answer.job_id} on {answer.schedd}: {answer.summary}"))
    if proc is None and not node and answer.cause in ("running", "completed", "removed"):
        note(f"That is one job. `condorscope dag {cluster}` counts all of its cluster or DAG.")
    print_section("What to do", answer.suggestions)
    print_section("Evidence", answer.evidence)
    if slots := answer.slots:
        print(
            f"\nSlots: {slots.total:,} in all, {slots.admitted_by_job:,} fit it when empty, "
            f"{slots.willing:,} of those would take it, {slots.free_now:,} are free for it now.\n"
        )
        rows = (
            [f"{c.slots:,}", f"{c.machines:,}", "blocks" * c.blocking, c.text]
            for c in answer.clauses
        )
        print_table(["Slots", "Machines", "", "Clause of its Requirements"], rows, numbers=(0, 1))
