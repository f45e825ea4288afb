"""Any file of ads or events, told apart by its content."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from condorscope.model.ads.texts import AdTexts
from condorscope.sources.classad.literals import NAME, written_ad
from condorscope.sources.files import events
from condorscope.sources.files.decoding import DamagedFile, clean_chunks, count_lines
from condorscope.sources.files.logged_attempts import Values
from condorscope.sources.files.logged_jobs import LoggedJob, logged_jobs
from condorscope.sources.files.long_format import AdBlock, read_long
from condorscope.sources.files.nested_formats import Record, json_records, xml_records
from condorscope.sources.files.problems import FileProblem

_ADS_PER_BLOCK = 2048
_HEAD_BYTES = 1 << 16
_ASSIGNMENT = re.compile(rf"^\s*{NAME} *= *\S", re.MULTILINE)
_NESTED_START = re.compile(r"^\s*(?:\[\s*)?(\{|\]|<\?xml|<classads|<c>)", re.MULTILINE)


@dataclass(frozen=True)
class UnfinishedJobs:
    """The number of jobs in an event log that had not ended."""

    jobs: int


class UnknownFormat(Exception):
    """The file is no history, dump of ads or event log."""


Item = AdBlock | FileProblem | UnfinishedJobs


def read_any(stream: BinaryIO, file: str, modified: float) -> Iterator[Item]:
    """Yields a file's ads in blocks, and its problems, whatever its format.

    Raises UnknownFormat. `modified` is the file's time, which dates an event log that gives no
    years.
    """
    damage: list[FileProblem] = []
    chunks = _until_damage(stream, file, damage)
    head = b""
    while len(head) < _HEAD_BYTES and (chunk := next(chunks, None)) is not None:
        head += chunk
    if head.strip():
        yield from _read(
            head[:_HEAD_BYTES].decode(errors="ignore"), chain([head], chunks), file, modified
        )
    yield from damage


def _until_damage(stream: BinaryIO, file: str, damage: list[FileProblem]) -> Iterator[bytes]:
    """Yields the file's chunks. Damage ends them, and is added to `damage` and not raised."""
    line, held_back = 1, b""
    try:
        for chunk in clean_chunks(stream):
            yield held_back
            line, held_back = line + count_lines(held_back), chunk
    except DamagedFile as error:
        damage.append(FileProblem(file, line + count_lines(held_back), str(error)))
        # The record that was under way must not pass for a whole one.
        held_back += b"\n(cut off)"
    yield held_back


def _read(head: str, chunks: Iterator[bytes], file: str, modified: float) -> Iterator[Item]:
    header = re.search(rf"^\s*{events.HEADER.pattern}", head, re.MULTILINE)
    marks = filter(None, (header, _NESTED_START.search(head), _ASSIGNMENT.search(head)))
    first = min(marks, key=lambda mark: mark.start(), default=None)
    if first is None:
        raise UnknownFormat
    if first.re is _NESTED_START:
        records = (xml_records if first[1].startswith("<") else json_records)(chunks, file)
        if '"EventTypeNumber"' in head:
            return _from_jobs(logged_jobs(events.nested_events(records, file), file))
        return _from_records(records)
    if header:
        return _from_jobs(logged_jobs(_plain_events(chunks, file, modified), file))
    return read_long(chunks, file)


def _plain_events(
    chunks: Iterable[bytes], file: str, modified: float
) -> Iterator[events.Event | FileProblem]:
    """Reads a plain event log in two passes, since its year depends on its last event.

    The first pass keeps a copy, because a pipe can be read only once.
    """
    with tempfile.SpooledTemporaryFile(32 << 20) as copy:

        def copied() -> Iterator[bytes]:
            for chunk in chunks:
                copy.write(chunk)
                yield chunk

        year = events.first_year_of(copied(), modified)
        copy.seek(0)
        yield from events.plain_events(iter(lambda: copy.read(_HEAD_BYTES), b""), file, year)


def block_of(records: Iterable[Record]) -> AdBlock:
    """Turns JSON or XML records into a block of ads."""
    lines, ads = [], []
    for line, values in records:
        lines.append(line)
        ads.append(written_ad(values))
    return AdBlock(AdTexts.from_dicts(ads), np.array(lines, np.int32))


def _from_records(records: Iterable[Record | FileProblem]) -> Iterator[Item]:
    pending: list[Record] = []
    for record in records:
        if isinstance(record, FileProblem):
            yield record
            continue
        pending.append(record)
        if len(pending) == _ADS_PER_BLOCK:
            yield block_of(pending)
            pending = []
    yield block_of(pending)


def _from_jobs(jobs: Iterable[LoggedJob | FileProblem]) -> Iterator[Item]:
    """Yields the finished jobs and their attempts in blocks, and last the count of the others."""

    def known(values: Values) -> Values:
        return {name: value for name, value in values.items() if value is not None}

    def blocks() -> Iterator[AdBlock]:
        yield block_of((job.line, known(job.ad)) for job in pending)
        runs = block_of((job.line, known(run)) for job in pending for run in job.attempts)
        yield replace(runs, is_epochs=True)
        pending.clear()

    pending: list[LoggedJob] = []
    unfinished = 0
    for job in jobs:
        if isinstance(job, FileProblem):
            yield job
        elif not job.finished:
            unfinished += 1
        else:
            pending.append(job)
            if len(pending) == _ADS_PER_BLOCK:
                yield from blocks()
    yield from blocks()
    yield UnfinishedJobs(unfinished)


def read_file(path: Path) -> Iterator[Item]:
    with path.open("rb") as stream:
        yield from read_any(stream, str(path), path.stat().st_mtime)
