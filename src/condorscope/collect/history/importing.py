"""Reads files into the store, and closes the gaps that they cover."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.history.reads import marks_of
from condorscope.collect.intake import AdIntake
from condorscope.model.ads.texts import joined
from condorscope.model.errors import UserError
from condorscope.model.history import Gap, GapCause, HistoryKind, JobBatch, RecordMark, WriteCounts
from condorscope.model.rows import with_column
from condorscope.model.units.times import moment
from condorscope.sources.files.dumps import Item, UnfinishedJobs, UnknownFormat, read_any
from condorscope.sources.files.long_format import BLOCK_BYTES, AdBlock
from condorscope.sources.files.problems import FileProblem
from condorscope.sources.files.single_ads import parse_together, plain_content
from condorscope.store.jobs import VALUES_PER_LARGE_FILE
from condorscope.store.store import Store

STDIN = Path("-")
_PROBLEMS_KEPT, _MOST_BLOCKS = 1000, 4096


class ImportDestination(Protocol):
    """Where an import writes: the store, or the server that holds it."""

    @property
    def jobs_per_write(self) -> int: ...

    def write(self, batch: JobBatch) -> WriteCounts: ...

    def gaps(self) -> Sequence[Gap]: ...

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None: ...


@dataclass(frozen=True)
class IntoStore:
    """An `ImportDestination` that is the store. A job gets the pool of its schedd, if known."""

    store: Store

    @property
    def jobs_per_write(self) -> int:
        return self.store.jobs_per_write

    def write(self, batch: JobBatch) -> WriteCounts:
        covered = self.store.history.ledger.coverage if self.store.history.ledger else ()
        schedds, pools = (
            pa.array([getattr(c, n) for c in covered], "string") for n in ("schedd", "pool")
        )
        pool = pools.take(pc.index_in(batch.jobs["schedd"], schedds))
        return self.store.history.write(replace(batch, jobs=with_column(batch.jobs, "pool", pool)))

    def gaps(self) -> Sequence[Gap]:
        return self.store.history.ledger.gaps if self.store.history.ledger else ()

    def replace_gap(self, gap: Gap, rest: Gap | None) -> None:
        self.store.history.replace_gap(gap, rest)


@dataclass
class ImportResult(WriteCounts):
    """What an import stored, and what it left out."""

    files: int = 0
    unfinished_jobs: int = 0
    other_ads: int = 0
    # In a folder, and of no kind that can be imported.
    skipped_files: int = 0
    closed_gaps: int = 0
    problem_count: int = 0
    problems: list[FileProblem] = field(default_factory=list)


def _files_in(folder: str) -> Iterator[str]:
    """Unlike `Path.rglob`, this asks the file system nothing about each file."""
    with suppress(PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files_in(entry.path)
            elif entry.is_file() and not entry.name.startswith("."):
                yield entry.path


def files_under(paths: Iterable[Path]) -> list[tuple[Path, bool]]:
    """Lists files, each with whether it was named itself. A history follows its rotated files."""
    found = []
    for path in paths:
        if path.is_dir():
            inside = sorted(_files_in(str(path)), key=lambda file: file + "\uffff")
            found += [(Path(file), False) for file in inside]
        elif path == STDIN or path.exists():
            found.append((path, True))
        else:
            raise UserError(f"{path} does not exist. Check the path. Nothing was imported.")
    return found


class _GapEdges:
    """Watches an import for the jobs on both sides of each gap.

    It takes the history files to follow one another, with none missing between them.
    """

    def __init__(self, gaps: Sequence[Gap]) -> None:
        self._gaps = gaps
        self._edges = {key for gap in gaps for key in (gap.after_job, gap.before_job)}
        self._seen: set[str] = set()
        self._oldest: dict[str, RecordMark] = {}

    def see(self, block: AdBlock) -> None:
        if self._gaps and block.is_history and (marks := marks_of(block.ads, HistoryKind.JOBS)):
            self._seen.update(m.global_job_id for m in marks if m.global_job_id in self._edges)
            schedd = marks[0].global_job_id.partition("#")[0]
            known = self._oldest.get(schedd, marks[0])
            self._oldest[schedd] = min(known, marks[0], key=lambda mark: mark.time or 0)

    def settle(self, destination: ImportDestination) -> int:
        """Closes or shortens the gaps that the import covered, and returns how many it closed."""
        closed = 0
        for gap in self._gaps:
            if gap.before_job not in self._seen:
                continue
            oldest = self._oldest.get(gap.before_job.partition("#")[0])
            goes_back = oldest is not None and oldest.global_job_id != gap.before_job
            from_the_start = gap.after_job is None and gap.cause is GapCause.CAP and goes_back
            if gap.after_job in self._seen or from_the_start:
                destination.replace_gap(gap, None)
                closed += 1
            elif oldest and goes_back:
                until, before = moment(oldest.time), oldest.global_job_id
                rest = replace(gap, until=until, before_job=before, cause=GapCause.ROTATION)
                destination.replace_gap(gap, rest)
        return closed


class Importer:
    """Runs one import. `report` gets each problem.

    For a progress bar, `watch` wraps each stream, and `advance` gets the bytes that bypass it.
    """

    def __init__(
        self,
        destination: ImportDestination,
        intake: AdIntake,
        watch: Callable[[BinaryIO], BinaryIO] = lambda stream: stream,
        report: Callable[[FileProblem], None] = lambda problem: None,
        advance: Callable[[int], None] = lambda size: None,
    ) -> None:
        self._destination, self._intake = destination, intake
        self._watch, self._report, self._advance = watch, report, advance
        self._edges = _GapEdges(destination.gaps())
        self._waiting: list[tuple[str, AdBlock]] = []
        # How many jobs are waiting, and how many attributes they have between them.
        self._jobs = self._values = 0
        self._writing: Future[WriteCounts] | None = None
        self.result = ImportResult()

    def run(self, files: Sequence[tuple[Path, bool]]) -> ImportResult:
        """Imports the files that `files_under` listed."""
        return self.take(self._sources(files))

    def _sources(self, files: Sequence[tuple[Path, bool]]) -> Iterator[tuple[str, Iterable[Item]]]:
        """Yields each file's items. Files of one ad each are parsed together, for speed."""
        small: list[tuple[Path, bytes]] = []
        size = 0
        for path, was_named in files:
            # A pipe that was named could be read only once.
            is_file = not was_named or (path != STDIN and path.is_file())
            if content := plain_content(path) if is_file else None:
                small.append((path, content))
                size += len(content)
            if small and (not content or size > BLOCK_BYTES):
                yield from self._together(small)
                small, size = [], 0
            if not content:
                yield str(path), self._items(path, was_named)
        yield from self._together(small)

    def _together(
        self, files: Sequence[tuple[Path, bytes]]
    ) -> Iterator[tuple[str, Iterable[Item]]]:
        for found in parse_together(files) if files else ():
            if isinstance(found, Path):
                yield str(found), self._items(found, was_named=True)
            else:
                self.result.files += len(found.ads)
                self._advance(found.ads.text_bytes())
                yield "", [found]

    def take(self, sources: Iterable[tuple[str, Iterable[Item]]]) -> ImportResult:
        """Imports parsed items. Each source has a name, by which its problems are reported."""
        # One block is written while the next is parsed.
        with ThreadPoolExecutor(1) as self._writer:
            for name, items in sources:
                for item in items:
                    if isinstance(item, FileProblem):
                        self._problem(item)
                    elif isinstance(item, UnfinishedJobs):
                        self.result.unfinished_jobs += item.jobs
                    elif len(item.ads):
                        self._add(name, item)
            self._flush()
            self._submit(None)
        self.result.closed_gaps = self._edges.settle(self._destination)
        return self.result

    def _items(self, path: Path, was_named: bool) -> Iterator[Item]:
        try:
            if path == STDIN:
                yield from read_any(self._watch(sys.stdin.buffer), "stdin", time.time())
            else:
                with path.open("rb") as stream:
                    yield from read_any(self._watch(stream), str(path), path.stat().st_mtime)
            self.result.files += 1
        except OSError as error:
            yield FileProblem(str(path), 1, f"cannot be read: {error.strerror}")
        except UnknownFormat:
            self.result.skipped_files += not was_named
            if was_named:
                yield FileProblem(
                    str(path),
                    1,
                    "this is no history file, event log or dump. "
                    "Save a dump with `condor_history -long`",
                )

    def _problem(self, problem: FileProblem) -> None:
        self.result.problem_count += 1
        if len(self.result.problems) < _PROBLEMS_KEPT:
            self.result.problems.append(problem)
            self._report(problem)

    def _add(self, file: str, block: AdBlock) -> None:
        if not block.is_epochs:
            self._edges.see(block)
        if self._waiting and self._waiting[0][1].is_history != block.is_history:
            self._flush()
        self._waiting.append((file, block))
        self._jobs, self._values = self._jobs + len(block.ads), self._values + block.ads.value_count
        is_full = (
            self._jobs >= self._destination.jobs_per_write or self._values >= VALUES_PER_LARGE_FILE
        )
        if is_full or len(self._waiting) >= _MOST_BLOCKS:
            self._flush()

    def _flush(self) -> None:
        waiting, self._waiting, self._jobs, self._values = self._waiting, [], 0, 0
        for is_epochs in (False, True):
            if not (blocks := [pair for pair in waiting if pair[1].is_epochs == is_epochs]):
                continue
            ads = joined([block.ads for _, block in blocks])
            if is_epochs:
                taken = self._intake.attempts(ads)
            else:
                taken = self._intake.jobs(ads, from_history=blocks[0][1].is_history)
            self.result.unfinished_jobs += taken.queued_jobs
            self.result.other_ads += taken.other_ads
            files = [
                own for file, block in blocks for own in block.files or [file] * len(block.ads)
            ]
            lines = np.concatenate([block.lines for _, block in blocks])
            for row in taken.unusable:
                fault = "this ad lacks a job id or JobStatus, and may be cut off; it is left out"
                self._problem(FileProblem(files[row], int(lines[row]), fault))
            self._submit(taken.batch)

    def _submit(self, batch: JobBatch | None) -> None:
        """Waits for the write that is under way, and starts the next if there is a batch."""
        if self._writing:
            self.result.add(self._writing.result())
        self._writing = self._writer.submit(self._destination.write, batch) if batch else None
