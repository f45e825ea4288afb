"""Checks a submit file or a DAG here, with the work's past use from a store if there is one."""

import os
from contextlib import ExitStack
from functools import partial

from condorscope.analysis.check.answer import CheckAnswer
from condorscope.analysis.check.checking import check_file
from condorscope.analysis.check.past_use import MOST_PAST_JOBS
from condorscope.connection.target import Origin, Target
from condorscope.model.jobs.job import Job


def _stored_jobs(target: Target, constraint: str) -> list[Job]:
    from condorscope.analysis.jobs.search import SearchResult
    from condorscope.server_client import remote

    search = {"constraint": constraint, "sort": "-finished_at", "limit": MOST_PAST_JOBS}
    with ExitStack() as stack:
        client = (
            target.chosen_routes(stack) if target.named is Origin.DATA_FOLDER else target.server
        )
        # A slow server must not hold up the check for long.
        seconds = target.settings.query_deadline
        client = client or stack.enter_context(remote(target.settings, seconds=seconds))
        return client.get(SearchResult, "jobs", facets=False, **search).jobs


def ask_to_check(target: Target, file: str | os.PathLike[str], schedd: str | None) -> CheckAnswer:
    """Checks a file as if it were submitted from the current folder. It submits nothing."""
    has_store = target.named is Origin.DATA_FOLDER or (target.given and target.given.server)
    past_jobs = partial(_stored_jobs, target) if has_store else None
    return check_file(file, target.given, schedd, past_jobs)
