"""Checks a submit file or a DAG here, with the work's past use from a store if there is one."""

import os
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

from condorscope.analysis.check.access_point import SubmitRules
from condorscope.analysis.check.answer import CheckAnswer
from condorscope.analysis.check.checking import JobsToCheck, check_file
from condorscope.analysis.check.past_use import MOST_PAST_JOBS
from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.why.answer import WAITS_ITS_TURN
from condorscope.connection.batches import own_account
from condorscope.connection.target import Origin, Target
from condorscope.model.errors import SourceError, UserError
from condorscope.model.jobs.job import Job

if TYPE_CHECKING:
    from condorscope.server_client import ServerClient


def _routes(target: Target, stack: ExitStack) -> "ServerClient":
    from condorscope.server_client import remote

    client = target.chosen_routes(stack) if target.named is Origin.DATA_FOLDER else target.server
    # A slow server must not hold up the check for long.
    seconds = target.settings.query_deadline
    return client or stack.enter_context(remote(target.settings, seconds=seconds))


def _stored_jobs(target: Target, constraint: str) -> list[Job]:
    from condorscope.analysis.jobs.search import SearchResult

    search = {"constraint": constraint, "sort": "-finished_at", "limit": MOST_PAST_JOBS}
    with ExitStack() as stack:
        return _routes(target, stack).get(SearchResult, "jobs", facets=False, **search).jobs


def _start_forecasts(target: Target, answer: CheckAnswer) -> list[Forecast]:
    """When the first of the file's worst-placed jobs would start."""
    job = answer.prospects[0]
    request = {"cores": job.cores, "memory_bytes": job.memory_bytes, "gpus": job.gpus}
    whose = {"owner": own_account(), "schedd": answer.schedd}
    try:
        with ExitStack() as stack:
            return _routes(target, stack).get(list[Forecast], "forecasts/start", **whose, **request)
    except (UserError, SourceError) as error:
        return [Forecast.withheld("start", str(error))]


class _TargetsServer:
    """The `CheckingServer` that a target names."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def rules(self, schedd: str | None) -> SubmitRules:
        with ExitStack() as stack:
            return _routes(self._target, stack).get(SubmitRules, "check", schedd=schedd)

    def check(self, jobs: JobsToCheck) -> CheckAnswer:
        with ExitStack() as stack:
            client = _routes(self._target, stack)
            return client.call(CheckAnswer, "POST", "/api/v1/check", {}, json=asdict(jobs))


def ask_to_check(target: Target, file: str | os.PathLike[str], schedd: str | None) -> CheckAnswer:
    """Checks a file as if it were submitted from the current folder. It submits nothing."""
    has_store = target.named is Origin.DATA_FOLDER or (target.given and target.given.server)
    past_jobs = partial(_stored_jobs, target) if has_store else None
    server = _TargetsServer(target) if target.chosen is Origin.SERVER else None
    answer = check_file(file, target.given, schedd, past_jobs, server=server)
    if has_store and answer.is_sound and answer.prospects and answer.verdict in WAITS_ITS_TURN:
        return replace(answer, forecasts=_start_forecasts(target, answer))
    return answer
