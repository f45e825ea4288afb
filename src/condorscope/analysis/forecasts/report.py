"""The record of each kind of forecast, for its page."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from condorscope.analysis.forecasts.outlook import KINDS
from condorscope.analysis.forecasts.record import FEWEST_SCORES, LEAST_COVERAGE
from condorscope.analysis.forecasts.scoring import Scorecard
from condorscope.model.units.times import moment


@dataclass(frozen=True)
class KindRecord:
    """How one kind of forecast has fared. A share is null until something has been scored."""

    kind: str
    question: str
    # `good`, or else why it is withheld: its record is `short` or `poor`.
    standing: str
    scored: int
    # The same, with the n-th of a burst of like jobs counted as 1/n.
    independent: int
    # Those whose truth has yet to come.
    open: int
    # The shares of truths that came before their range, within it, and after it.
    early: float | None
    within: float | None
    late: float | None
    # The shares that came by the range's end: lately, and of the forecasts that were not withheld.
    recent_coverage: float | None
    offered_coverage: float | None
    since: datetime | None
    until: datetime | None


@dataclass(frozen=True)
class ForecastReport:
    """Each kind's record, and what it takes for that kind to be shown."""

    kinds: list[KindRecord]
    fewest_scores: int = FEWEST_SCORES
    least_coverage: float = LEAST_COVERAGE


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _kind_record(kind: str, card: Scorecard) -> KindRecord:
    record, scored = card.record, card.record.scored
    return KindRecord(
        kind=kind,
        question=KINDS[kind],
        standing=record.standing,
        scored=scored,
        independent=int(record.independent),
        open=len(card.open),
        early=_share(record.early, scored),
        within=_share(scored - record.early - record.late, scored),
        late=_share(record.late, scored),
        recent_coverage=record.recent_coverage if scored else None,
        offered_coverage=_share(record.offered - record.offered_late, record.offered),
        since=moment(card.since),
        until=moment(card.until),
    )


def forecast_report(cards: Mapping[str, Scorecard]) -> ForecastReport:
    return ForecastReport([_kind_record(kind, cards[kind]) for kind in KINDS])
