"""Questions that a viewer puts to a schedd: one at a time, with pauses, and briefly remembered."""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from condorscope.collect.freshness import Reading, clock
from condorscope.collect.intake import Intake
from condorscope.collect.polling import Asker
from condorscope.collect.readings import QueueDetail, read_detail
from condorscope.collect.snapshot import ScheddState
from condorscope.collect.workers import Lane
from condorscope.model.failure import Cause, SourceError
from condorscope.model.secrets import without_secrets
from condorscope.sources.access import PoolAccess, ScheddAddress
from condorscope.sources.texts import texts_of

T = TypeVar("T")
_REMEMBERED_EACH = 8


@dataclass(frozen=True)
class QueuedAds:
    detail: QueueDetail
    ads: list[dict[str, str]]


def read_queued_ads(
    access: PoolAccess, schedd: ScheddAddress, intake: Intake, constraint: str
) -> QueuedAds:
    """Runs in a worker."""
    found = [ad for page in access.job_pages(schedd, (), constraint) for ad in page]
    ads = without_secrets(texts_of(found))
    detail = QueueDetail(access.as_of(schedd), intake.queued(ads), {})
    return QueuedAds(detail, [ads.ad(row) for row in range(len(ads))])


class _Turns:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.free_at = 0.0
        self.answers: OrderedDict[Hashable, Reading[Any]] = OrderedDict()


class OnDemand:
    """Each method raises SourceError if the schedd gives no answer."""

    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._turns: defaultdict[str, _Turns] = defaultdict(_Turns)

    def matching_jobs(self, schedd: ScheddState, constraint: str) -> Reading[QueueDetail]:
        size = schedd.counts.last.value.total if schedd.counts.last else 0
        intake = self._asker.intake
        return self._ask(schedd, constraint, read_detail, size, (), intake, constraint)

    def whole_ads(self, schedd: ScheddState, constraint: str) -> QueuedAds:
        """For a constraint that few jobs meet."""
        return self._ask(schedd, constraint, read_queued_ads, self._asker.intake, constraint).value

    def _ask(
        self, schedd: ScheddState, question: str, function: Callable[..., T], *arguments: object
    ) -> Reading[T]:
        if schedd.address is None or not schedd.counts.fresh(clock()):
            failure = schedd.counts.failure
            raise SourceError(failure.cause if failure else Cause.OVERDUE)
        settings, key = self._asker.settings, (function, question)
        turns = self._turns[schedd.address.address]
        if not turns.lock.acquire(timeout=settings.search.seconds):
            raise SourceError(Cause.TIMED_OUT, "other searches keep it busy")
        try:
            known = turns.answers.get(key)
            if known and clock() - known.received < known.good_for:
                return known
            # Viewers get at most half of the schedd's time.
            time.sleep(max(0, turns.free_at - clock()))
            answer = self._asker.workers.call(
                function,
                self._asker.plan.access,
                schedd.address,
                *arguments,
                deadline=settings.search.seconds,
                lane=Lane.SEARCH,
            )
            turns.free_at = clock() + answer.seconds
            good_for = min(settings.interval, 2) + 10 * answer.seconds
            turns.answers.pop(key, None)
            turns.answers[key] = reading = Reading(answer.value, time.time(), good_for)
            while len(turns.answers) > _REMEMBERED_EACH:
                turns.answers.popitem(last=False)
            return reading
        finally:
            turns.lock.release()
