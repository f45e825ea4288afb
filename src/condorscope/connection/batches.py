"""Asks how batches stand: of a server, or else of the schedds."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from condorscope.analysis.jobs.story import JobStory
from condorscope.analysis.status.answer import BatchList
from condorscope.analysis.status.direct import DirectBatches
from condorscope.analysis.status.scope import scope_of_question
from condorscope.analysis.workflows.lookup import ScheddLookup
from condorscope.collect.direct import DirectPool, open_direct_pool
from condorscope.connection.target import Target
from condorscope.connection.why import parse_job_id
from condorscope.model.caveats import Caveat
from condorscope.model.errors import UsageError

if TYPE_CHECKING:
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


def own_account() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        # As in a container that was started with a bare user id.
        return os.environ.get("USER") or str(os.geteuid())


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
        return self._client.get(JobStory, f"jobs/{job_id}", schedd=schedd).ad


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
