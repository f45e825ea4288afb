"""What workers read from a schedd's history. Each function here runs in a worker process."""

from dataclasses import dataclass, replace
from pathlib import Path

from condorscope.collect.intake import Intake
from condorscope.model.ad_texts import AdTexts
from condorscope.model.attempts import ATTEMPT_ATTRIBUTES
from condorscope.model.columns import instants
from condorscope.model.history import Batch, Cursor, HistoryKind, Mark
from condorscope.sources.access import HistoryQuery, PoolAccess, ScheddAddress
from condorscope.sources.evaluated import EvaluatedAds
from condorscope.sources.files.history_files import Stretch, read_stretch
from condorscope.sources.texts import texts_of

_MARK_ATTRIBUTES = (
    *("GlobalJobId", "ClusterId", "ProcId", "NumShadowStarts"),
    *("EnteredCurrentStatus", "EpochWriteDate"),
)


@dataclass(frozen=True)
class Records:
    # In the order in which they came.
    marks: list[Mark]
    batch: Batch
    text_bytes: int = 0


def marks_of(ads: AdTexts, kind: HistoryKind) -> list[Mark]:
    columns, is_epoch = EvaluatedAds(ads), kind is HistoryKind.EPOCHS
    keys = columns.text("GlobalJobId").array.to_pylist()
    attempts = columns.number("NumShadowStarts").whole().array.to_pylist()
    times = instants(columns, "EpochWriteDate" if is_epoch else "EnteredCurrentStatus")
    return [
        Mark(key, attempt if is_epoch else None, time)
        for key, attempt, time in zip(keys, attempts, times.array.to_pylist(), strict=True)
        if key
    ]


def records_of(ads: AdTexts, kind: HistoryKind, intake: Intake, pool: str) -> Records:
    is_epoch = kind is HistoryKind.EPOCHS
    taken = intake.attempts(ads) if is_epoch else intake.jobs(ads, pool, from_history=True)
    return Records(marks_of(ads, kind), taken.batch, ads.text_bytes())


def list_records(access: PoolAccess, schedd: ScheddAddress, query: HistoryQuery) -> list[Mark]:
    return marks_of(texts_of(access.history(schedd, query, _MARK_ATTRIBUTES)), query.kind)


def fetch_records(
    access: PoolAccess, schedd: ScheddAddress, query: HistoryQuery, intake: Intake, pool: str
) -> Records:
    is_epoch = query.kind is HistoryKind.EPOCHS
    attributes = (*ATTEMPT_ATTRIBUTES, *intake.naming.job_attributes) if is_epoch else ()
    ads = access.history(schedd, query, attributes)
    # The oldest first, so that the store's order is that of time.
    return records_of(texts_of(ads[::-1]), query.kind, intake, pool)


def read_local_records(
    path: Path, kind: HistoryKind, cursor: Cursor, intake: Intake, pool: str
) -> tuple[Records, Stretch]:
    stretch = read_stretch(path, cursor)
    records = records_of(stretch.block.ads, kind, intake, pool)
    return records, replace(stretch, block=replace(stretch.block, ads=AdTexts(0, {})))
