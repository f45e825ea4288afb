"""A user's batches as the schedds have them, for a command with no server."""

import time
from collections.abc import Iterator

from condorscope.analysis.status.answer import Batch, BatchList
from condorscope.analysis.status.batches import batches_of
from condorscope.analysis.status.idle_causes import IdleCause, idle_causes
from condorscope.analysis.status.scope import BatchScope
from condorscope.collect.batches.follower import ScheddFollower
from condorscope.collect.batches.logs import FollowedLogs
from condorscope.collect.direct import DirectPool
from condorscope.model.units.times import moment
from condorscope.runtime.parallel import side_by_side


class DirectBatches:
    """The batches of a scope. If it `follows` them, `read` can be called every second."""

    def __init__(self, pool: DirectPool, scope: BatchScope, follows: bool = False) -> None:
        self.pool, self._scope = pool, scope
        owner = scope.owners[0] if scope.owners else None
        self._followers = [
            ScheddFollower(
                pool,
                entry.name,
                scope.constraint,
                scope.since,
                FollowedLogs(follows, scope.proc_id),
            )
            for entry in (pool.likely(scope.schedd, owner) if owner else pool.named(scope.schedd))
        ]
        self._batches: list[Batch] = []
        self._causes: dict[str, list[IdleCause]] = {}
        # By schedd, the time of the reading that its causes were found for.
        self._explained: dict[str, float] = {}

    def read(self, explains: bool = True, at_once: bool = False) -> BatchList:
        """Reads the schedds that are due, or all `at_once`, and the logs of the others.

        If it `explains`, it also finds why idle jobs wait, which takes reading the slots.
        """
        due = [each for each in self._followers if at_once or each.is_due(self._shown(each))]
        if any(each.failure for each in due):
            self.pool.locate()
        side_by_side(ScheddFollower.ask_schedd, due)
        for follower in self._followers:
            if follower not in due:
                follower.read_logs()
        if explains:
            self._explain()
        now, scope, batches = time.time(), self._scope, []
        for follower in self._followers:
            if follower.jobs:
                batches += batches_of(follower.jobs, self._causes, scope, now)
        self._batches = batches
        times = (each.as_of(self._shown(each)) for each in self._followers)
        return BatchList(
            batches=sorted(batches, key=lambda batch: (batch.schedd, batch.cluster_id or 0)),
            owners=list(scope.owners) if scope.owners else None,
            as_of=moment(min(filter(None, times), default=None)),
            since=moment(scope.since),
            unread_schedds=[each.schedd for each in self._followers if each.failure],
            notes=list(self._notes()),
        )

    def _shown(self, follower: ScheddFollower) -> set[str]:
        """The ids of a schedd's workflows in the last answer, as its jobs have them."""
        if self._scope.cluster_id is not None and follower.jobs:
            return {group.workflow_id for group in follower.jobs.groups}
        return {batch.workflow_id for batch in self._batches if batch.schedd == follower.schedd}

    def _explain(self) -> None:
        scope, has_forgotten = self._scope, False
        for follower in self._followers:
            reading, jobs = follower.reading, follower.jobs
            if not reading or not jobs or self._explained.get(follower.schedd) == reading.as_of:
                continue
            if not has_forgotten:
                self.pool.forget_slots()
                has_forgotten = True
            causes = idle_causes(self.pool, follower.schedd, scope.constraint, jobs.groups)
            self._causes[follower.schedd] = causes
            self._explained[follower.schedd] = reading.as_of

    def _notes(self) -> Iterator[str]:
        for pool, failure in self.pool.pool_failures.items():
            yield (
                f"The collector of {pool} cannot be asked ({failure}), so its other schedds and "
                "the causes of waits are missing."
            )
        for each in self._followers:
            if each.failure:
                yield (
                    f"The jobs of {each.schedd} are missing, since it cannot be asked "
                    f"({each.failure}). {each.failure.advice}"
                )
            elif lapse := each.history_failure:
                yield f"The finished jobs of {each.schedd} may be missing ({lapse})."
