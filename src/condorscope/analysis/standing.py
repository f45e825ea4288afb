"""Analyses that go on whether or not anyone looks: black holes, and keeping DAGs' runs."""

import math
from contextlib import suppress
from typing import Self

from condorscope.analysis.backend import Backend
from condorscope.analysis.failures.black_holes import BlackHole
from condorscope.analysis.failures.report import black_holes
from condorscope.analysis.pool.completeness import completeness
from condorscope.analysis.workflows.stored_runs import keep_runs
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.freshness import clock
from condorscope.model.agent_protocol import FILES
from condorscope.model.errors import UserError
from condorscope.runtime.loop import Loop, stop_all

_SHARE_OF_TIME = 0.05
# More, since a run that is overwritten before it was kept is gone for good.
_SHARE_FOR_KEEPING = 0.2


class BackgroundAnalyses:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._step = backend, backend.settings.trend_step
        self._holes: list[BlackHole] = []
        self._good_until = -math.inf
        self._loops = [
            Loop("black holes", self._find_black_holes, self._step),
            Loop("workflow runs", self._keep_runs, self._step),
        ]

    def __enter__(self) -> Self:
        for loop in self._loops:
            loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        stop_all(self._loops)

    def black_holes(self) -> list[BlackHole] | None:
        """Those that go on. None if that is not known now."""
        return self._holes if clock() < self._good_until else None

    def _pause(self, started: float, share: float = _SHARE_OF_TIME) -> float:
        return max(self._step, min((clock() - started) / share, 900))

    def _find_black_holes(self) -> float:
        started, snapshot = clock(), self._backend.snapshot()
        if not snapshot.ready or any(s.history and s.history.starting for s in snapshot.schedds):
            return 1
        with suppress(UserError):
            self._holes = [hole for hole in black_holes(self._backend, LOCAL_USER) if hole.ongoing]
            if not completeness(self._backend.snapshot(), LOCAL_USER).store_failure:
                self._good_until = clock() + 2.5 * self._pause(started)
        return self._pause(started)

    def _keep_runs(self) -> float:
        started, backend = clock(), self._backend
        if backend.settings.files.folders or (
            backend.on_demand and backend.on_demand.agents.any_offers(FILES)
        ):
            with suppress(UserError):
                keep_runs(backend, LOCAL_USER)
        return self._pause(started, _SHARE_FOR_KEEPING)
