"""Reads a history through an agent, by a cursor of its own.

While the agent is away, remote queries go on from the shared cursor and may leave gaps. The agent
then reads on from where it was, which fills them.
"""

import logging
import time
from dataclasses import asdict, replace

import numpy as np

from condorscope.collect.files.agents import AgentRegistry
from condorscope.collect.history.passes import HistoryFollower, PassResult
from condorscope.collect.history.reads import HistoryRecords, records_of
from condorscope.collect.intake import AdIntake
from condorscope.model.agent_protocol import HistoryQuestion, HistoryStretch
from condorscope.model.history import Cursor, GapCause, HistoryKind, JobBatch, RecordMark
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.sources.files.long_format import parse_long
from condorscope.store.history import HistoryProgress, HistoryStream, cursor_from

_SECONDS = 120

log = logging.getLogger(__name__)


def own_records(text: str, stream: HistoryStream, intake: AdIntake) -> tuple[HistoryRecords, int]:
    """Parses an agent's text, in a worker. It also counts foreign and unreadable records."""
    block, problems = parse_long(text.encode(errors="replace"))
    keys = EvaluatedAds(block.ads).text("GlobalJobId").array.to_pylist()
    own = np.array([(key or "").startswith(f"{stream.schedd}#") for key in keys], np.bool_)
    records = records_of(block.ads.filter(own), stream.kind, intake, stream.pool)
    return records, int((~own).sum()) + len(problems)


def read_through_agent(follower: HistoryFollower, agents: AgentRegistry) -> PassResult:
    """Makes one pass over a history through its agent, and closes the gaps that this fills."""
    store, stream = follower.store, follower.stream
    key = f"{stream.pool} {stream.schedd} {stream.kind}"
    position, shared, read = store.positions.agents.load().get(key), store.history.cursor(stream), 0
    cursor = cursor_from(position["cursor"]) if position else Cursor(time.time(), backfilling=True)
    # From this record on, the agent has given every one.
    oldest = RecordMark(*position["oldest"]) if position and position["oldest"] else None
    while True:
        asked = HistoryQuestion(
            stream.schedd, stream.kind, cursor, follower.intake.keep_environment
        )
        chunk = agents.ask(asked, HistoryStretch, _SECONDS)
        records, refused = follower.call(own_records, chunk.ads, stream, follower.intake)
        for problem in chunk.problems[:10]:
            log.warning("The agent of %s says: %r", stream.schedd, problem)
        if refused:
            log.warning(
                "The agent of %s sent %d records that are not its own", stream.schedd, refused
            )
        if records.marks and (not chunk.continues or oldest is None):
            oldest = records.marks[0]
            _note_rotation(follower, shared, records)
        marks = (*records.marks[:-3:-1], *cursor.marks)[:2]
        moved = replace(cursor, marks=marks, banner=chunk.banner, offset=chunk.offset)
        moved = replace(moved, backfilling=cursor.backfilling and chunk.more)
        if moved != cursor or position is None:
            follower.write(records.batch, not cursor.backfilling)
            position = {"cursor": asdict(moved), "oldest": oldest}
            store.positions.agents.save(key, position)
        cursor, read = moved, read + len(records.marks)
        if not chunk.more:
            _catch_up(follower, shared, cursor, oldest)
            return PassResult(read)


def _note_rotation(follower: HistoryFollower, shared: Cursor | None, first: HistoryRecords) -> None:
    """Records a gap if the agent's files start after the last record that was read in any way."""
    if not shared or not shared.marks or shared.marks[0] in first.marks:
        return
    oldest, ledger = first.marks[0], follower.store.history.ledger
    is_noted = ledger and any(gap.before_job == oldest.global_job_id for gap in ledger.gaps)
    if (shared.marks[0].time or 0) <= (oldest.time or 0) and not is_noted:
        gap = follower.gap_before(shared, oldest, GapCause.ROTATION)
        follower.store.history.write(JobBatch(), HistoryProgress(follower.stream, shared, gap=gap))


def _catch_up(
    follower: HistoryFollower, shared: Cursor | None, own: Cursor, oldest: RecordMark | None
) -> None:
    """Moves the shared cursor up to the agent's, and closes the gaps that it covered."""
    store, stream = follower.store, follower.stream
    first, _, since = oldest or (None, None, None)
    if shared is None or (own.marks and shared.marks != own.marks):
        caught_up = Cursor((shared or own).began_at, own.marks)
        store.history.write(JobBatch(), HistoryProgress(stream, caught_up, since or own.began_at))
    if since is None or stream.kind is not HistoryKind.JOBS or not store.history.ledger:
        return
    for gap in store.history.ledger.gaps:
        if (gap.pool, gap.schedd) != (stream.pool, stream.schedd):
            continue
        from_the_start = gap.after_job is None and gap.cause is GapCause.CAP
        if from_the_start or (
            gap.since and gap.since.timestamp() >= since and gap.before_job != first
        ):
            store.history.replace_gap(gap, None)
