"""What workers read from a schedd's history. Each function here runs in a worker process."""

from dataclasses import dataclass, replace
from pathlib import Path

from condorscope.collect.intake import AdIntake
from condorscope.model.ads.columns import instants
from condorscope.model.ads.texts import AdTexts
from condorscope.model.history import Cursor, HistoryKind, JobBatch, RecordMark
from condorscope.model.jobs.attempts import ATTEMPT_ATTRIBUTES
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.sources.classad.to_texts import texts_of
from condorscope.sources.files.history_files import HistoryChunk, read_history_chunk
from condorscope.sources.htcondor.pool_access import HistoryQuery, PoolAccess, ScheddAddress

MARK_ATTRIBUTES = (
    *("GlobalJobId", "ClusterId", "ProcId", "NumShadowStarts"),
    *("EnteredCurrentStatus", "EpochWriteDate"),
)


@dataclass(frozen=True)
class HistoryRecords:
    """Records of a history, both as marks for the cursor and as a batch for the store."""

    # In the order in which they came.
    marks: list[RecordMark]
    batch: JobBatch
    text_bytes: int = 0


def marks_of(ads: AdTexts, kind: HistoryKind) -> list[RecordMark]:
    """Returns the mark of each record that has a GlobalJobId."""
    columns, is_epoch = EvaluatedAds(ads), kind is HistoryKind.EPOCHS
    keys = columns.text("GlobalJobId").array.to_pylist()
    attempts = columns.number("NumShadowStarts").whole().array.to_pylist()
    times = instants(columns, "EpochWriteDate" if is_epoch else "EnteredCurrentStatus")
    return [
        RecordMark(key, attempt if is_epoch else None, time)
        for key, attempt, time in zip(keys, attempts, times.array.to_pylist(), strict=True)
        if key
    ]


def records_of(ads: AdTexts, kind: HistoryKind, intake: AdIntake, pool: str) -> HistoryRecords:
    is_epoch = kind is HistoryKind.EPOCHS
    taken = intake.attempts(ads) if is_epoch else intake.jobs(ads, pool, from_history=True)
    return HistoryRecords(marks_of(ads, kind), taken.batch, ads.text_bytes())


def list_records(
    access: PoolAccess, schedd: ScheddAddress, query: HistoryQuery
) -> list[RecordMark]:
    """Asks a schedd only which records it has, the newest first."""
    return marks_of(texts_of(access.history(schedd, query, MARK_ATTRIBUTES)), query.kind)


def fetch_records(
    access: PoolAccess, schedd: ScheddAddress, query: HistoryQuery, intake: AdIntake, pool: str
) -> HistoryRecords:
    """Asks a schedd for the records themselves."""
    is_epoch = query.kind is HistoryKind.EPOCHS
    attributes = (*ATTEMPT_ATTRIBUTES, *intake.naming.job_attributes) if is_epoch else ()
    ads = access.history(schedd, query, attributes)
    # The oldest first, so that the store's order is that of time.
    return records_of(texts_of(ads[::-1]), query.kind, intake, pool)


def read_local_records(
    path: Path, kind: HistoryKind, cursor: Cursor, intake: AdIntake, pool: str
) -> tuple[HistoryRecords, HistoryChunk]:
    """Reads the next chunk of a history's files. The chunk is returned without its ads."""
    chunk = read_history_chunk(path, cursor)
    records = records_of(chunk.block.ads, kind, intake, pool)
    return records, replace(chunk, block=replace(chunk.block, ads=AdTexts(0, {})))
