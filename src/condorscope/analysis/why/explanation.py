"""Why is this job not running? A server and a command with no server both answer it here."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest
from typing import TYPE_CHECKING

from condorscope.analysis.forecasts.answer import Forecast
from condorscope.analysis.jobs.found import FoundJob, job_summary
from condorscope.analysis.why import queues
from condorscope.analysis.why.answer import Situation, Verdict, WhyAnswer
from condorscope.analysis.why.missing_machine import unless_machine_is_missing
from condorscope.analysis.why.one_job import (
    JobExplanation,
    RivalQueues,
    ScheddQueue,
    as_released,
    asks_for_gpus,
    explain_job,
    needs_slots,
)
from condorscope.analysis.why.situation import (
    FactsByPool,
    MatchSource,
    pool_facts,
    schedd_situation,
)
from condorscope.collect.snapshot import ScheddState, Snapshot
from condorscope.model.errors import SourceError, Unavailable
from condorscope.model.jobs.job import Job
from condorscope.runtime.parallel import side_by_side
from condorscope.runtime.workers import Lane

if TYPE_CHECKING:
    from condorscope.settings.sections.hosts import HostSettings

# The longest that the other waiting jobs are judged for, on behalf of one.
_RIVALS_SECONDS = 5
# No more idle jobs are read on behalf of one. The rest count as wanting the same slots as it.
_MOST_RIVALS = 25_000


@dataclass(frozen=True)
class JobExplainer:
    """Judges jobs against the slots of a `MatchSource`, each within `seconds`."""

    source: MatchSource
    hosts: HostSettings | None
    seconds: float
    # Gives the forecasts for a job with a verdict. Only a server has any.
    forecasts: Callable[[Job, Verdict], list[Forecast]] = lambda job, verdict: []

    def why(self, found: FoundJob) -> WhyAnswer:
        """Explains why a job is not running, and says when it should start or end."""
        answer = self._diagnose(found)
        is_lost = answer.cause == "machine_missing"
        return (
            answer
            if is_lost
            else replace(answer, forecasts=self.forecasts(found.job, answer.verdict))
        )

    def _diagnose(self, found: FoundJob) -> WhyAnswer:
        """Explains why a job is not running, reading the slots only if it will need one.

        The other waiting jobs are read only if nothing else holds this one back.
        """
        found.require_whole()
        job, source = found.job, self.source
        if found.as_of is None:
            return _not_waiting(found)
        waits = needs_slots(as_released(found.ad))
        waits_for_gpus = waits and asks_for_gpus(found.ad)
        snapshot = source.snapshot_for(job.schedd, waits, waits_for_gpus)
        candidates = (s for s in snapshot.schedds if (s.name, s.pool) == (job.schedd, job.pool))
        if (schedd := next(candidates, None)) is None:
            return _not_waiting(found)
        pools = [pool for pool in snapshot.pools if waits and pool.name in schedd.pools]
        facts = [(pool, pool_facts(snapshot, pool, source.slot_ads(pool))) for pool in pools]
        asked = source if waits or job.status == "idle" else None
        situation = schedd_situation(asked, snapshot, schedd, facts)
        explained = self._explain(found.ad, situation)
        if explained.competes:
            ad: Mapping[str, str] = found.ad
            if not schedd.counts.last or schedd.counts.last.value.total <= _MOST_RIVALS:
                with suppress(SourceError):
                    ad = queues.with_rejection(source, schedd, ad)
            others = self._rivals(snapshot, schedd, situation, facts, ad)
            explained = self._explain(ad, situation, others)
        for pool in pools:
            pool.want(explained.attributes_used.get(pool.name, ()))
        if waits_for_gpus and self.hosts:
            from condorscope.analysis.gpus.listing import with_gpu_facts

            return with_gpu_facts(explained.answer, snapshot, self.hosts, schedd.pools)
        return unless_machine_is_missing(explained.answer, found, snapshot)

    def why_if_queued(
        self,
        ad: Mapping[str, str],
        snapshot: Snapshot,
        schedd: ScheddState,
        situation: Situation,
        facts: FactsByPool,
    ) -> WhyAnswer:
        """Explains a job that is not submitted yet, as if it had just joined that queue."""
        explained = self._explain(ad, situation)
        if explained.competes:
            others = self._rivals(snapshot, schedd, situation, facts, ad)
            explained = self._explain(ad, situation, others)
        return explained.answer

    def _explain(
        self, ad: Mapping[str, str], situation: Situation, others: RivalQueues | None = None
    ) -> JobExplanation:
        arguments = self.source.access, ad, situation, others
        return self.source.workers.for_viewer(
            explain_job, *arguments, deadline=self.seconds, lane=Lane.LOOKUP
        )

    def _rivals(
        self,
        snapshot: Snapshot,
        own: ScheddState,
        situation: Situation,
        facts: FactsByPool,
        job: Mapping[str, str],
    ) -> RivalQueues:
        """Reads the idle jobs of the job's own schedd, and of each other that says it has some."""
        source, of_slots = self.source, queues.slots_job_attributes(situation.pools)
        advertised = queues.advertised_idle_jobs([pool for pool, _ in facts])

        def read(schedd: ScheddState) -> list[ScheddQueue] | None:
            is_own = schedd is own
            its = situation if is_own else schedd_situation(source, snapshot, schedd, facts)
            try:
                return queues.rival_jobs(source, schedd, its, of_slots, job if is_own else None)
            except SourceError as error:
                if is_own:
                    raise Unavailable(
                        f"Its schedd cannot be asked which jobs are ahead of it ({error})."
                    ) from None
                return None

        waiting = [s for s in snapshot.schedds if s is own or advertised.get(s.name)]
        waiting.sort(key=lambda schedd: (schedd is not own, advertised.get(schedd.name, 0)))
        sizes = [advertised.get(schedd.name, 0) for schedd in waiting]
        asked = waiting[: bisect_right(list(accumulate(sizes)), _MOST_RIVALS)]
        answers = list(zip_longest(sizes, side_by_side(read, asked)))
        return RivalQueues(
            [queue for _, its in answers for queue in its or ()],
            sum(size for size, its in answers if its is None),
            min(_RIVALS_SECONDS, self.seconds / 3),
        )


def _not_waiting(found: FoundJob) -> WhyAnswer:
    job = found.job
    return WhyAnswer(
        Verdict.NOT_WAITING,
        job.status,
        job_summary(found),
        job_id=job.job_id,
        global_job_id=job.global_job_id,
        schedd=job.schedd,
        status=job.status,
    )
