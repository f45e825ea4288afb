"""`condorscope why`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from condorscope.cli.terminal import keep_caveats, print_json, print_section, print_table, printable

if TYPE_CHECKING:
    import typer

    from condorscope.cli import options


def why(
    job_id: Annotated[str, typer.Argument(help="A job such as 123.0, or a cluster such as 123.")],
    schedd: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The schedd that has the job. By default, it is looked up."
        ),
    ] = None,
    node: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Say what keeps this node of the DAG from running."),
    ] = None,
    pool: options.Pools = None,
    server: options.Server = None,
    as_json: options.AsJson = False,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Say why a job is not running, and what to do about it.

    For an idle job, it names the requirement, limit or competing jobs that keep it waiting. For a
    held job, it explains the hold. Given a cluster, it answers for the job that most needs
    attention.
    """
    from condorscope.analysis.why.answer import WAITS_ITS_TURN
    from condorscope.cli.forecast_output import print_forecasts
    from condorscope.connection.target import Target
    from condorscope.connection.why import ask_why

    target = Target.of({"pool": pool, "server": server, "deadline": deadline}, config)
    answer, caveats = ask_why(target, job_id, schedd, node)
    keep_caveats(caveats)
    if as_json:
        print_json(answer)
        return
    print(printable(f"Job {answer.job_id} on {answer.schedd}: {answer.summary}"))
    print_section("What to do", answer.suggestions)
    print_forecasts(answer.forecasts, not target.chosen and answer.verdict in WAITS_ITS_TURN)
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
