"""`condorscope status`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from condorscope.cli.terminal import coloured, is_terminal, keep_caveats, note, print_json, wrapped
from condorscope.cli.typed_times import in_own_zone
from condorscope.model.errors import UsageError

if TYPE_CHECKING:
    import typer

    from condorscope.cli import options


def status(
    who: Annotated[
        str | None,
        typer.Argument(
            metavar="[OWNER|JOB_ID]",
            help="Show this user's batches, or the batch of this job. By default, your batches.",
        ),
    ] = None,
    everyones: Annotated[bool, typer.Option("--all", help="Show every user's batches.")] = False,
    watch: Annotated[
        bool,
        typer.Option(
            "--watch", help="Keep the table up to date. Given a job id, stop when its batch ends."
        ),
    ] = False,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            help="Include what ended since this time or age. By default, 24h.",
            callback=in_own_zone,
        ),
    ] = None,
    failed_items: Annotated[
        bool,
        typer.Option(
            "--failed-items",
            help="Print only the failed items of the cluster JOB_ID, to run them again with "
            "`queue ... from`.",
        ),
    ] = False,
    schedd: options.OneSchedd = None,
    pool: options.Pools = None,
    server: options.Server = None,
    as_json: options.AsJson = False,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Show your batches and DAGs, and what is wrong with them.

    Each line is a batch, a cluster or a DAG that is queued or ended in the last day. Given a job
    id, it also shows how that job's batch failed, and what its jobs should request.
    """
    from condorscope.cli.forecast_output import print_forecasts
    from condorscope.cli.status_output import forecast_note, next_step, status_lines
    from condorscope.connection.batches import (
        BatchQuestion,
        failed_items_of,
        open_batches,
        report_of,
    )
    from condorscope.connection.target import Target

    question = BatchQuestion.of(who, everyones, schedd, since)
    if failed_items and (watch or not question.job_id):
        raise UsageError("--failed-items needs a job's id, and does not go with --watch.")
    target = Target.of({"pool": pool, "server": server, "deadline": deadline}, config)
    with open_batches(target, question, watch, deadline) as source:
        if failed_items:
            from condorscope.cli.batch_output import print_failed_items

            items = failed_items_of(source, question.job_id or "")
            keep_caveats(source.caveats)
            print_failed_items(items, as_json)
            return
        found = source.read()
        if watch:
            from condorscope.cli.status_watch import watch_as_log, watch_in_place

            if as_json or not is_terminal():
                watch_as_log(source, bool(question.job_id), as_json)
                return
            found = watch_in_place(source, bool(question.job_id)) or found
        keep_caveats(source.caveats)
        report, lacking = report_of(source, found) if question.job_id else (None, [])
    for line in (*found.notes, *lacking):
        note(line)
    if as_json:
        print_json(vars(found) | {"batch": report} if question.job_id else found)
    else:
        for line in status_lines(found):
            print(line)
        forecasts = [batch.forecast for batch in found.batches if batch.forecast]
        if question.job_id and forecasts:
            print_forecasts(forecasts[:1])
        elif lack := forecast_note(found, has_server=bool(target.chosen)):
            print(*(coloured(line, "dim") for line in wrapped(lack, 80)), sep="\n")
        if question.owner and not found.batches:
            note("Give the id of a job to see its batch or DAG, or --all to see everyone's.")
        has_several = len({batch.schedd for batch in found.batches}) > 1 or bool(schedd)
        if report:
            from condorscope.cli.batch_output import print_batch, same_source

            print_batch(report, same_source(question.schedd, server, pool))
        if step := next_step(found, has_several, is_detailed=bool(question.job_id)):
            print("\nNext:", coloured(step, "bold"))
    if found.unread_schedds and not found.batches and not found.as_of:
        raise SystemExit(1)
