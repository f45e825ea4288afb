"""`condorscope job`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from condorscope.cli.terminal import keep_caveats, print_json

if TYPE_CHECKING:
    import typer

    from condorscope.cli import options


def job(
    job_id: Annotated[str, typer.Argument(help="The job's id, such as 123.0.")],
    schedd: options.OneSchedd = None,
    pool: options.Pools = None,
    server: options.Server = None,
    as_json: options.AsJson = False,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Show where one job ran, what it used, and how it ended.

    The job may be queued or finished. For an idle or held job, it also gives the reason and the
    fix.
    """
    from condorscope.cli.story_output import print_story
    from condorscope.connection.job import ask_for_job
    from condorscope.connection.target import Target

    target = Target.of({"pool": pool, "server": server, "deadline": deadline}, config)
    report, caveats = ask_for_job(target, job_id, schedd)
    keep_caveats(caveats)
    if as_json:
        print_json(report)
    else:
        print_story(report, schedd, has_server=bool(target.chosen))
