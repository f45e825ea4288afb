"""Analyses that go on whether or not anyone looks: black holes, stuck work, forecasts, DAGs."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.failures.evidence import FailureInputs
from condorscope.analysis.failures.incidents import Incident
from condorscope.analysis.failures.report import recent_faults
from condorscope.analysis.forecasts.evidence import read_evidence
from condorscope.analysis.forecasts.outlook import Outlook
from condorscope.analysis.forecasts.scoring import ScoringRound, load_scorecards
from condorscope.analysis.pool.completeness import history_completeness
from condorscope.analysis.status.unmatched import WorkflowKey, unmatched_workflows
from condorscope.analysis.workflows.lookup import WorkflowSources
from condorscope.analysis.workflows.server_lookup import ServerLookup
from condorscope.analysis.workflows.stored_runs import save_runs
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.freshness import clock
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import UserError
from condorscope.runtime.loop import Loop
from condorscope.store.store import Store
from condorscope.store.workflows import WorkflowStore

_SHARE_OF_TIME = 0.05
# More, since a run that is overwritten before it was saved is gone for good.
_SHARE_FOR_SAVING = 0.2
# Less, since each round also costs the schedds.
_SHARE_FOR_MATCHING = 0.01
_SHARE_FOR_FORECASTS = 0.005
_FEW_JOBS, _LONGEST_PAUSE = 1000, 900


def _pause(started: float, step: float, share: float) -> float:
    """How long from `started` until the next round, so that rounds take that share of the time."""
    return max(step, min((clock() - started) / share, _LONGEST_PAUSE))


class BlackHoleWatch:
    """Looks for black holes and incidents at every step, for the rules and the metrics."""

    def __init__(self, inputs: Callable[[], FailureInputs], step: float) -> None:
        self._inputs, self._step = inputs, step
        self._holes: list[BlackHole] = []
        self._incidents: list[Incident] = []
        self._good_until = -math.inf
        self.loop = Loop("black holes", self._find, step)

    def ongoing(self) -> list[BlackHole] | None:
        """The machines that are black holes now, or None if that is not known."""
        return self._holes if clock() < self._good_until else None

    def incidents(self) -> list[Incident] | None:
        """Those of the last day, or None if that is not known."""
        return self._incidents if clock() < self._good_until else None

    def _find(self) -> float:
        started, inputs = clock(), self._inputs()
        snapshot = inputs.jobs.snapshot
        if not snapshot.ready or any(s.history and s.history.starting for s in snapshot.schedds):
            return 1
        with suppress(UserError):
            self._incidents, holes = recent_faults(inputs, LOCAL_USER)
            self._holes = [hole for hole in holes if hole.ongoing]
            if not history_completeness(self._inputs().jobs.snapshot, LOCAL_USER).store_failure:
                self._good_until = clock() + 2.5 * _pause(started, self._step, _SHARE_OF_TIME)
        return _pause(started, self._step, _SHARE_OF_TIME)


class UnmatchedWatch:
    """Looks for workflows whose idle jobs match no machine, for the pages."""

    def __init__(self, reader: Callable[[], JobReader], step: float) -> None:
        self._reader, self._step = reader, step
        self._found: set[WorkflowKey] = set()
        self._good_until = -math.inf
        self.loop = Loop("stuck workflows", self._find, step)

    def current(self) -> set[WorkflowKey] | None:
        """Those that were found lately, or None if that is not known."""
        return self._found if clock() < self._good_until else None

    def _find(self) -> float:
        started, reader = clock(), self._reader()
        if not reader.snapshot.ready:
            return 1
        found = None
        with suppress(UserError):
            found = unmatched_workflows(reader)
        # With few jobs, a slow round has only waited for a worker or a core.
        is_small = reader.snapshot.queued_jobs < _FEW_JOBS
        pause = self._step if is_small else _pause(started, self._step, _SHARE_FOR_MATCHING)
        if found is not None:
            self._found, self._good_until = found, clock() + 2.5 * pause + 10
        return pause


class ForecastWatch:
    """Renews the evidence for forecasts, and scores a sample of them.

    Of several servers on one store, one scores, and the others read its record.
    """

    def __init__(
        self,
        reader: Callable[[], JobReader],
        files: AccessPointFiles,
        store: Store,
        unmatched: Callable[[], set[WorkflowKey] | None],
        step: float,
    ) -> None:
        self._reader, self._files, self._store = reader, files, store
        self._unmatched, self._step = unmatched, step
        self._outlook, self._good_until = Outlook(), -math.inf
        self._made_at, self._random = clock(), np.random.default_rng()
        self.loop = Loop("forecasts", self.renew, step)

    def outlook(self) -> Outlook:
        """What to forecast from, which has no evidence if that is too old."""
        if clock() < self._good_until:
            return self._outlook
        lack = "The server has no fresh reading of the pool's jobs to go by."
        return Outlook(lack=lack) if self.loop.is_running else Outlook()

    def renew(self) -> float:
        """Does one round, and returns the seconds until the next."""
        started, reader, store = clock(), self._reader(), self._store
        is_first, cpu_before = self._outlook.evidence is None, time.thread_time()

        def pause() -> float:
            # By CPU time, since a round that only waited for a core has cost nothing.
            cost = time.thread_time() - cpu_before
            return max(self._step, min(cost / _SHARE_FOR_FORECASTS, _LONGEST_PAUSE))

        if not reader.snapshot.ready:
            return 1
        # A history that is still being read lacks the latest ends, so all would seem to last long.
        is_new = is_first and started < self._made_at + _LONGEST_PAUSE
        if is_new and history_completeness(reader.snapshot, LOCAL_USER).behind:
            return 1
        sources = WorkflowSources(
            lookup := ServerLookup(reader, LOCAL_USER), self._files, store.workflows
        )
        with suppress(UserError):
            if (as_of := lookup.queues().as_of) is None:
                return self._step
            queued = lookup.queues().jobs
            evidence = read_evidence(reader, queued, as_of.timestamp(), self._unmatched() or ())
            cards = load_scorecards(store.forecasts)
            if store.problems.leases.claim("forecasts", _LONGEST_PAUSE * 2):
                ScoringRound(evidence, reader, queued, sources, self._random).run(cards)
                store.forecasts.save_many({kind: card.stored() for kind, card in cards.items()})
            self._outlook = Outlook(evidence, {kind: card.record for kind, card in cards.items()})
            self._good_until = clock() + 2.5 * pause() + 60
        # The first round may replay the stored history, which says nothing of the next one's cost.
        return self._step if is_first else pause()


def run_saving_loop(
    reader: Callable[[], JobReader], files: AccessPointFiles, stored: WorkflowStore, step: float
) -> Loop:
    """A loop that stores what each recent DAG's files say, before a later run overwrites them."""

    def save() -> float:
        started = clock()
        if files.any_offered:
            with suppress(UserError):
                save_runs(reader(), files, stored)
        return _pause(started, step, _SHARE_FOR_SAVING)

    return Loop("workflow runs", save, step)
