"""What a server can forecast from at one moment, and the one place that makes a `Forecast`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from condorscope.analysis.forecasts.answer import NEEDS_SERVER, Forecast, range_in_words
from condorscope.analysis.forecasts.evidence import PoolEvidence
from condorscope.analysis.forecasts.record import FEWEST_SCORES, Quantiles, ScoreRecord
from condorscope.model.units.formatting import percent
from condorscope.model.units.times import moment

# The kinds that have a record, each with the question that it answers.
KINDS = {
    "start": "When a job starts",
    "end": "When a job ends",
    "batch": "When a batch is done",
    "dag": "When a DAG is done",
    "drain": "When a machine is empty",
}


@dataclass(frozen=True)
class Outlook:
    """The evidence and each kind's record. Without evidence, `lack` says why."""

    evidence: PoolEvidence | None = None
    records: Mapping[str, ScoreRecord] = field(default_factory=dict)
    lack: str = NEEDS_SERVER

    def record(self, kind: str) -> ScoreRecord:
        return self.records.get(kind) or ScoreRecord()

    def refusal(self, kind: str) -> Forecast | None:
        """Says why no forecast of a kind is given now, or returns None if one may be."""
        record = self.record(kind)
        reasons = {
            "short": f"The record is too short: {int(record.independent)} of the {FEWEST_SCORES} "
            "independent forecasts that it takes have been scored.",
            "poor": f"The record is poor: only {percent(record.recent_coverage)} of the latest "
            "such forecasts held.",
        }
        reason = reasons.get(record.standing) if self.evidence else self.lack
        return Forecast.withheld(kind, reason) if reason else None

    def forecast(
        self, kind: str, quantiles: Quantiles, now: float, phrase: str, ground: str
    ) -> Forecast:
        """Calibrates a range by its kind's record, and words it as `phrase` and the range."""
        record = self.record(kind)
        low, median, high = (round(each) for each in quantiles(record.levels).tolist())
        held = percent(1 - record.late / record.scored)
        return Forecast(
            kind,
            f"{phrase} {range_in_words(low, high)}.",
            f"{ground} Of {record.scored:,} such forecasts, {held} came true by the range's end.",
            *(low, median, high, moment(now)),
        )
