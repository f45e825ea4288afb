"""What a server can forecast from at one moment, and the one place that makes a `Forecast`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from condorscope.analysis.curves.findings import FindingKind, FlaggedJob, JobVerdicts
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
    verdicts: JobVerdicts | None = None

    def stalled_jobs(self) -> Iterator[tuple[str, FlaggedJob]]:
        """Yields each with its schedd. A job that hangs is like none of those that have ended."""
        flagged = self.verdicts.flagged.get(FindingKind.STALLED, {}) if self.verdicts else {}
        return ((whose.schedd, job) for whose, jobs in flagged.items() for job in jobs)

    def record(self, kind: str) -> ScoreRecord:
        return self.records.get(kind) or ScoreRecord()

    def refusal(self, kind: str) -> Forecast | None:
        """Says why no forecast of a kind is given now, or returns None if one may be."""
        record = self.record(kind)
        reasons = {
            "short": f"The record is too short. {FEWEST_SCORES} forecasts must first be checked "
            f"against what happened, and {int(record.independent)} were. "
            "A burst of like jobs counts as only a few.",
            "poor": f"The record is poor: only {percent(record.recent_coverage)} of the latest "
            "such forecasts were not late.",
        }
        reason = reasons.get(record.standing) if self.evidence else self.lack
        return Forecast.withheld(kind, reason) if reason else None

    def forecast(
        self, kind: str, quantiles: Quantiles, now: float, phrase: str, ground: str
    ) -> Forecast:
        """Calibrates a range by its kind's record, and words it as `phrase` and the range."""
        record = self.record(kind)
        low, median, high = (round(each) for each in quantiles(record.levels).tolist())
        in_time = percent(1 - record.late / record.scored)
        return Forecast(
            kind,
            f"{phrase} {range_in_words(low, high)}.",
            f"{ground} In {in_time} of {record.scored:,} such cases it took no longer than that.",
            *(low, median, high, moment(now)),
        )
