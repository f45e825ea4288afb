"""Asks how batches stand: of a server, or else of the schedds."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol
from urllib.parse import quote

from condorscope.analysis.status.answer import Batch, BatchList
from condorscope.analysis.status.direct import DirectBatches
from condorscope.analysis.status.scope import scope_of_question
from condorscope.analysis.workflows.lookup import ScheddLookup
from condorscope.collect.direct import DirectPool, open_direct_pool
from condorscope.connection.target import Target
from condorscope.connection.why import parse_job_id
from condorscope.model.caveats import Caveat
from condorscope.model.errors import NotFound, UsageError, UserError

if TYPE_CHECKING:
    from condorscope.analysis.batches.items import FailedItems
    from condorscope.analysis.batches.report import BatchReport
    from condorscope.server_client import ServerClient


@dataclass(frozen=True)
class BatchQuestion:
    """Which batches are asked about. With no owner and no job, they are the caller's own."""

    owner: str | None = None
    everyones: bool = False
    # Such as 123 or 123.0. It stands for its batch, unless it is meant `alone`.
    job_id: str | None = None
    alone: bool = False
    schedd: str | None = None
    since: str | None = None

    @classmethod
    def of(
        cls, who: str | None, everyones: bool, schedd: str | None, since: str | None
    ) -> BatchQuestion:
        """Takes an owner or a job's id, as the command does."""
        if who and everyones:
            raise UsageError(f"--all means everyone's batches. Leave out either that or {who}.")
        if who and ("#" in who or re.fullmatch(r"[0-9.\s]+", who)):
            key, own_schedd = parse_job_id(who)
            return cls(job_id=key, schedd=schedd or own_schedd, since=since)
        return cls(who or None, everyones, schedd=schedd, since=since)


class BatchSource(Protocol):
    """Reads the same batches again and again."""

    # The seconds to leave between two readings.
    pause: float
    # What the last reading's data lacks.
    caveats: list[Caveat]

    def read(self, explains: bool = True, at_once: bool = False) -> BatchList:
        """If it `explains`, it says why idle jobs wait. `at_once` asks the schedd, not logs."""

    def ad_of(self, job_id: str, schedd: str) -> dict[str, str]: ...

    def report(self, batch: Batch) -> BatchReport:
        """What to request for one of the batches, and how its jobs failed."""

    def failed_items(self, batch: Batch, cluster_id: int) -> FailedItems: ...


def own_account() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        # As in a container that was started with a bare user id.
        return os.environ.get("USER") or str(os.geteuid())


def _workflow_path(batch: Batch) -> str:
    return f"workflows/{quote(batch.schedd, safe='')}/{quote(batch.workflow_id, safe='')}"


class _ServedBatches:
    pause = 5.0

    def __init__(self, client: ServerClient, question: BatchQuestion) -> None:
        self._client, self._question = client, question
        self.caveats: list[Caveat] = []

    def read(self, explains: bool = True, at_once: bool = False) -> BatchList:
        question = self._question
        found = self._client.get(
            BatchList,
            "batches",
            owner=question.owner,
            me=None if question.everyones else own_account(),
            job=question.job_id,
            alone=question.alone,
            schedd=question.schedd,
            since=question.since,
            causes=explains,
        )
        if question.job_id and found.batches:
            # The same id may come to be used on another schedd.
            self._question = replace(question, schedd=found.batches[0].schedd)
        self.caveats = self._client.caveats
        return found

    def ad_of(self, job_id: str, schedd: str) -> dict[str, str]:
        from condorscope.analysis.jobs.story import JobStory

        return self._client.get(JobStory, f"jobs/{job_id}", schedd=schedd).ad

    def report(self, batch: Batch) -> BatchReport:
        from condorscope.analysis.workflows.detail import WorkflowDetail

        return self._client.get(WorkflowDetail, _workflow_path(batch)).batch

    def failed_items(self, batch: Batch, cluster_id: int) -> FailedItems:
        from condorscope.analysis.batches.items import FailedItems

        return self._client.get(FailedItems, _workflow_path(batch), failed_items=cluster_id)


class _ScheddBatches(DirectBatches):
    pause = 1.0

    def __init__(self, pool: DirectPool, question: BatchQuestion, follows: bool) -> None:
        owners = None if question.everyones else [question.owner or own_account()]
        asked = question.job_id, question.schedd, question.since, question.alone
        lookup = ScheddLookup(pool, is_strict=True)
        super().__init__(pool, scope_of_question(lookup, owners, *asked), follows)
        self.caveats: list[Caveat] = []

    def ad_of(self, job_id: str, schedd: str) -> dict[str, str]:
        return self.pool.find(job_id, schedd).ad

    def report(self, batch: Batch) -> BatchReport:
        from condorscope.analysis.batches.direct import direct_report

        return direct_report(self.pool, batch.schedd, batch.workflow_id)

    def failed_items(self, batch: Batch, cluster_id: int) -> FailedItems:
        from condorscope.analysis.batches.direct import direct_items

        return direct_items(self.pool, batch.schedd, cluster_id)


def report_of(source: BatchSource, found: BatchList) -> tuple[BatchReport | None, list[str]]:
    """The report on the batch that a job's id led to, and a note if it cannot be had.

    There is none until a job has ended or is held, which spares reading a long queue again.
    """
    batch = found.batches[0] if found.batches else None
    if not batch or not (batch.is_dag or batch.done or batch.failed or batch.held or batch.removed):
        return None, []
    try:
        return source.report(batch), []
    except UserError as error:
        return None, [f"Its failures and what to request are unknown. {error}"]


def failed_items_of(source: BatchSource, job_id: str) -> FailedItems:
    """The failed items of the cluster of the job that the source was opened for."""
    found = source.read(explains=False)
    if not found.batches:
        raise NotFound(" ".join([f"The batch of job {job_id} was not found.", *found.notes]))
    return source.failed_items(found.batches[0], int(job_id.partition(".")[0]))


@contextmanager
def open_batches(
    target: Target, question: BatchQuestion, follows: bool = False, deadline: float | None = None
) -> Iterator[BatchSource]:
    """Opens a source of the batches. No query of the pool then takes longer than a `deadline`."""
    with ExitStack() as stack:
        if client := target.chosen_routes(stack):
            yield _ServedBatches(client, question)
        else:
            pool = stack.enter_context(open_direct_pool(target.given, deadline))
            yield _ScheddBatches(pool, question, follows)
