"""`condorscope check`"""

from typing import TYPE_CHECKING, Annotated

import typer

from condorscope.cli import options
from condorscope.cli.terminal import print_json

if TYPE_CHECKING:
    from condorscope.model.jobs.job import Job


def check(
    file: Annotated[
        str, typer.Argument(metavar="SUBMIT_FILE|DAG_FILE", help="What you would submit from here.")
    ],
    schedd: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, this host's own.")
    ] = None,
    pool: options.Pools = None,
    server: options.Server = None,
    as_json: options.AsJson = False,
    deadline: options.Deadline = None,
    config: options.ConfigFile = None,
) -> None:
    """Check a submit file or a DAG before you submit it."""
    from condorscope.analysis.check.checking import check_file
    from condorscope.cli.check_output import print_check
    from condorscope.settings.presence import settings_if_any

    settings = settings_if_any({"pool": pool, "server": server, "deadline": deadline}, config)

    def past_jobs_on_server(constraint: str) -> "list[Job]":
        from condorscope.analysis.check.past_use import MOST_PAST_JOBS
        from condorscope.analysis.jobs.search import SearchResult
        from condorscope.server_client import remote

        assert settings is not None
        search = {"constraint": constraint, "sort": "-finished_at", "limit": MOST_PAST_JOBS}
        with remote(settings, seconds=settings.query_deadline) as client:
            return client.get(SearchResult, "jobs", facets=False, **search).jobs

    past_jobs = past_jobs_on_server if settings and settings.server else None
    answer = check_file(file, settings, schedd, past_jobs)
    if as_json:
        print_json(answer)
    else:
        print_check(answer)
    raise typer.Exit(0 if answer.is_sound else 1)
