"""Scores a sample of each kind of forecast against what happened, a round at a time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.forecasts.evidence import (
    FIELDS,
    PoolEvidence,
    numbers,
    run_ends,
    wait_ends,
)
from condorscope.analysis.forecasts.machines import last_end
from condorscope.analysis.forecasts.outlook import KINDS
from condorscope.analysis.forecasts.record import Prediction, Replay, ScoreRecord
from condorscope.analysis.forecasts.remaining_work import past_work
from condorscope.analysis.forecasts.simulation import finish_time
from condorscope.analysis.forecasts.spans import Codes
from condorscope.analysis.forecasts.workflows import earlier_work, kind_of
from condorscope.analysis.workflows.lookup import WorkflowSources
from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import UserError
from condorscope.model.tables import decoded, rows_of
from condorscope.store.query import Selection
from condorscope.store.records import Records

# By kind, the most forecasts that a round makes, and that the replay of stored history makes.
_IN_A_ROUND = {"start": 40, "end": 40, "batch": 2, "dag": 2, "drain": 1}
_IN_A_REPLAY = {"start": 800, "end": 800, "batch": 25, "dag": 20, "drain": 60}
_MOST_OPEN, _LARGEST_WORKFLOW = 300, 5000
# One job in so many is scored again, by a forecast that is made after it has waited or run a while.
_AGED = 4
# A drain is scored at most this often, since the same jobs are on the machines for long.
_DRAIN_SECONDS = 300
# A prediction is dropped if nothing is known of its job for this long after its range.
_LOST_SECONDS = 86400


@dataclass
class Scorecard:
    """One kind's record with its open predictions, as it is kept in the store."""

    record: ScoreRecord = field(default_factory=ScoreRecord)
    open: list[Prediction] = field(default_factory=list)
    # Forecasts have been made for the times between these two.
    since: float | None = None
    until: float | None = None

    def stored(self) -> dict[str, Any]:
        return vars(self) | {"record": asdict(self.record), "open": list(map(list, self.open))}


def load_scorecards(records: Records) -> dict[str, Scorecard]:
    cards = {kind: Scorecard() for kind in KINDS}
    for kind, value in records.load().items():
        predictions = [Prediction(*each) for each in value["open"]]
        cards[kind] = Scorecard(
            ScoreRecord(**value["record"]), predictions, value["since"], value["until"]
        )
    return cards


@dataclass
class ScoringRound:
    """Settles the open predictions, and makes those for the time since the last round.

    Each is made as of its own moment, from what was known then. So the first round replays the
    stored history, and a round after a restart fills the gap.
    """

    evidence: PoolEvidence
    reader: JobReader
    queued: pa.Table
    sources: WorkflowSources
    random: np.random.Generator

    def run(self, cards: dict[str, Scorecard]) -> None:
        now = self.evidence.as_of
        self._settle(cards)
        for kind in KINDS:
            card = cards[kind]
            since = max(card.until or 0, self.evidence.since)
            if now <= since or (kind == "drain" and now - since < _DRAIN_SECONDS):
                continue
            most, replay = (_IN_A_ROUND if card.until else _IN_A_REPLAY)[kind], Replay(card.record)
            if kind in ("batch", "dag"):
                made = self._workflows(replay, kind, since, most)
            elif len(card.open) >= _MOST_OPEN:
                made = 0
            elif kind == "drain":
                made = self._drains(replay, since, most)
            else:
                made = self._jobs(replay, kind, since, most)
            card.open += replay.finish(math.inf if kind in ("batch", "dag") else now)
            # Until there is something to replay, history may still be on its way.
            if made or card.until:
                card.since, card.until = card.since or since, now

    def _settle(self, cards: dict[str, Scorecard]) -> None:
        predictions = [prediction for card in cards.values() for prediction in card.open]
        if not predictions:
            return
        keys, now = (
            sorted({key for prediction in predictions for key in prediction.jobs}),
            self.evidence.as_of,
        )
        queued = self.queued.filter(pc.is_in(self.queued["global_job_id"], pa.array(keys)))
        selection = Selection(
            {"global_job_id": keys}, min(prediction.at for prediction in predictions)
        )
        with self.reader.select(selection, queued) as selected:
            jobs = decoded(selected.fields(FIELDS, len(keys)))
        places = {key: place for place, key in enumerate(jobs["global_job_id"].to_pylist())}
        started, waits, runs = numbers(jobs, "last_started_at"), wait_ends(jobs), run_ends(jobs)

        def is_settled(kind: str, prediction: Prediction) -> bool:
            if not all(key in places for key in prediction.jobs):
                return now > prediction.at + prediction.high + _LOST_SECONDS
            own = [places[key] for key in prediction.jobs]
            ends, are_whole = waits if kind == "start" else runs
            # After a hold or a new attempt, the ad no longer says how the forecast one ended.
            if np.isnan(ends[own]).any() or (
                kind != "start" and (started[own] > prediction.at).any()
            ):
                return True
            is_whole = kind == "drain" or bool(are_whole[own].all())
            return cards[kind].record.score(prediction, float(ends[own].max()), is_whole, now)

        for kind, card in cards.items():
            card.open = [prediction for prediction in card.open if not is_settled(kind, prediction)]

    def _some(self, places: Codes, most: int) -> Codes:
        return np.sort(self.random.choice(places, min(most, len(places)), replace=False))

    def _ids(self, rows: Codes) -> list[str]:
        return list(self.evidence.jobs["global_job_id"].take(rows).to_pylist())

    def _jobs(self, replay: Replay, kind: str, since: float, most: int) -> int:
        evidence, now = self.evidence, self.evidence.as_of
        spans, forecaster = (
            (evidence.waits, evidence.of_waits)
            if kind == "start"
            else (evidence.runs, evidence.of_runs)
        )
        new = np.flatnonzero((spans.begin > since) & (spans.begin <= now))
        chosen = self._some(new, most)
        # In a thinner sample, fewer of a burst's jobs come before each.
        ranks = np.ceil(spans.ranks_in_bursts() * len(chosen) / max(1, len(new))).astype(int)
        trials = [(float(spans.begin[place]), place, int(ranks[place])) for place in chosen]
        lasting = np.flatnonzero((spans.begin < now) & (spans.end > now))
        aged = self._some(lasting, min(len(chosen), _IN_A_ROUND[kind]) // _AGED)
        trials += [(now, place, rank) for rank, place in enumerate(aged, _AGED)]
        made = 0
        for at, place, rank in trials:
            if estimate := forecaster.estimate(spans.likeness(place), at):
                left = partial(estimate.curve.remaining, age=at - spans.begin[place])
                truth = float(spans.end[place]), bool(spans.is_whole[place])
                replay.forecast(at, left, *truth, rank, self._ids(spans.row[[place]]))
                made += 1
        return made

    def _drains(self, replay: Replay, since: float, most: int) -> int:
        """Forecasts the last end of the jobs on some machines. That needs no drain to come true."""
        evidence, runs, made = self.evidence, self.evidence.runs, 0
        coded = evidence.jobs["machine"].take(runs.row).combine_chunks().dictionary_encode()
        machines = np.asarray(coded.indices.fill_null(-1))
        most = min(most, int((evidence.as_of - since) // _DRAIN_SECONDS))
        for at in np.sort(self.random.uniform(since, evidence.as_of, most)).tolist():
            running = np.flatnonzero((runs.begin <= at) & (runs.end > at) & (machines >= 0))
            if not len(running):
                continue
            own = running[machines[running] == self.random.choice(np.unique(machines[running]))]
            jobs = [(runs.likeness(place), at - runs.begin[place]) for place in own]
            if ends := last_end(evidence.of_runs, jobs, at):
                replay.forecast(at, ends, float(runs.end[own].max()), jobs=self._ids(runs.row[own]))
                made += 1
        return made

    def _ended_workflows(self, kind: str, since: float) -> Iterator[tuple[str, str]]:
        """Those whose last job ended since a time. For a DAG, that is DAGMan's own."""
        keys, role = ["schedd", "workflow_id"], "dagman" if kind == "dag" else "work"
        with self.reader.select(
            Selection({"role": [role]}, since, self.evidence.as_of)
        ) as selected:
            ended = decoded(selected.counts(keys)).drop_null()
        queued = self.queued.select(keys).group_by(keys, use_threads=False).aggregate([])
        unfinished = {(row["schedd"], row["workflow_id"]) for row in rows_of(queued)}
        for row in rows_of(ended.sort_by([(key, "ascending") for key in keys])):
            key = row["schedd"], row["workflow_id"]
            is_plain = kind_of(key[1]) == kind and not key[1].startswith("run:")
            if is_plain and key not in unfinished and row["jobs"] <= _LARGEST_WORKFLOW:
                yield key

    def _workflows(self, replay: Replay, kind: str, since: float, most: int) -> int:
        """Forecasts for three moments in the life of some workflows that have ended."""
        ended, trials, is_dag = list(self._ended_workflows(kind, since)), [], kind == "dag"
        for place in self._some(np.arange(len(ended)), most):
            shares = ((np.arange(3) + self.random.random(3)) / 3).tolist()
            with suppress(UserError):
                workflow = WorkflowReader(self.sources, LOCAL_USER, *ended[place])
                if len(jobs := workflow.jobs(FIELDS)) > _LARGEST_WORKFLOW:
                    continue
                for rank, (work, end) in enumerate(workflow.from_run(past_work, is_dag, shares), 1):
                    if finish := finish_time(work, earlier_work(self.evidence, work, jobs, is_dag)):
                        trials.append((work.at, finish.quantiles, end, rank))
        for at, quantiles, end, rank in sorted(trials, key=lambda trial: trial[0]):
            replay.forecast(at, quantiles, end, rank=rank)
        return len(trials)
