"""A range's endings as columns of numbers, which the detectors search without making objects.

The columns are files that are mapped into memory. A search goes through them a stretch at a time.
"""

import math
import mmap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from condorscope.analysis.failures.ending_files import EndingFiles
from condorscope.analysis.failures.endings import FailureMode, Work, failure_mode, work_of
from condorscope.model.ads.texts import Mask
from condorscope.model.tables import distinct_rows

T = TypeVar("T", bound=Hashable)
# Places in the timeline, which is in order of time.
Positions = NDArray[np.intp]
# A column that tells which runs are the same work, and a value in it.
WorkKey = tuple[str, int]
RUNS_AT_ONCE = 500_000
_MODE = ("kind", "signature", "hold_reason", "hold_message")
_NAMES = ("owner", "command", "machine", "schedd", "workflow_id", "global_job_id")


class Run(NamedTuple):
    """One ending. Numbers stand for names, and `EndingTimeline` has the names."""

    position: int
    time: float
    # 0 if it is not known.
    seconds: float
    # 0 if it is not known.
    machine: int
    owner: int
    work: int
    # A hash of the same work within one DAG, batch or cluster.
    submission: int
    # 0 for a success.
    signature: int
    mode: int
    # A hash of the job's id. It is 0 for a success on a known machine.
    job: int

    @property
    def started(self) -> float:
        return self.time - self.seconds

    @property
    def keys(self) -> tuple[WorkKey, ...]:
        """The keys under which it counts as the same work as others, the narrowest first."""
        return ("submission", self.submission), ("work", self.work), ("owner", self.owner)


@dataclass(frozen=True)
class RunColumns:
    """The fields of `Run` for many endings, and what the detectors have found of each."""

    time: NDArray[np.float64]
    seconds: NDArray[np.float32]
    machine: NDArray[np.int32]
    owner: NDArray[np.int32]
    work: NDArray[np.int32]
    submission: NDArray[np.int64]
    signature: NDArray[np.int32]
    mode: NDArray[np.int32]
    job: NDArray[np.int64]
    in_incident: Mask
    # It failed because its machine was a black hole at that time.
    on_black_hole: Mask

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: slice | Positions) -> "RunColumns":
        return RunColumns(*(column[which] for column in vars(self).values()))

    def column(self, name: str) -> NDArray[Any]:
        values: NDArray[Any] = vars(self)[name]
        return values


class _Numbering(Generic[T]):
    """Numbers distinct values from 0, in the order in which they come."""

    def __init__(self, *first: T) -> None:
        self.numbers = {value: number for number, value in enumerate(first)}

    def of(self, values: Iterable[T]) -> NDArray[np.int32]:
        numbers = self.numbers
        return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32)


def _hashes(values: Iterable[Hashable]) -> NDArray[np.int64]:
    """Stands in for a numbering where nearly every job may have a value of its own."""
    return np.fromiter(map(hash, values), np.int64)


class EndingTimeline:
    """All endings of a range in order of time, with the names that their numbers stand for."""

    def __init__(self, files: EndingFiles, is_private: Callable[[str], bool]) -> None:
        """`is_private` tells the owners whose reasons the viewer may not see."""
        self.files, self._is_private = files, is_private
        self._machines, self._signatures = (
            _Numbering[str | None](None),
            _Numbering[str | None](None),
        )
        self._owners, self._works = _Numbering[str](), _Numbering[Work]()
        self._modes = _Numbering[FailureMode]()
        self._mappings: list[mmap.mmap] = []
        self._ends = np.cumsum(files.sizes)
        kinds = {}
        for number, part in enumerate(files.parts(("time", "seconds", *_MODE, *_NAMES))):
            for name, column in vars(self._numbered(part)).items():
                with (files.folder / name).open("ab" if number else "wb") as file:
                    file.write(column)
                kinds[name] = column.dtype
        self.runs = RunColumns(*(self._mapped(files.folder / n, kind) for n, kind in kinds.items()))
        self.machines, self.owners = list(self._machines.numbers), list(self._owners.numbers)
        self.works, self.modes = list(self._works.numbers), list(self._modes.numbers)

    def _numbered(self, part: pa.Table) -> RunColumns:
        on_machine, machines = distinct_rows(part, ["machine"])
        machine = self._machines.of(row["machine"] or None for row in machines)[on_machine]
        of_mode, cases = distinct_rows(part, _MODE)
        modes = [failure_mode(**case) for case in cases]
        signature = self._signatures.of(mode.signature for mode in modes)[of_mode]
        submitted, sets = distinct_rows(part, ("owner", "command", "schedd", "workflow_id"))
        works = [work_of(row["owner"], row["command"]) for row in sets]
        submissions = ((s["schedd"], s["workflow_id"], w) for s, w in zip(sets, works, strict=True))
        job, is_named = np.zeros(len(part), np.int64), (signature > 0) | (machine == 0)
        job[is_named] = _hashes(part["global_job_id"].filter(is_named).to_pylist())
        return RunColumns(
            time=part["time"].to_numpy(),
            seconds=part["seconds"].fill_null(0).to_numpy().astype(np.float32),
            machine=machine,
            owner=self._owners.of(owner for owner, _ in works)[submitted],
            work=self._works.of(works)[submitted],
            submission=_hashes(submissions)[submitted],
            signature=signature,
            mode=self._modes.of(modes)[of_mode],
            job=job,
            in_incident=np.zeros(len(part), np.bool_),
            on_black_hole=np.zeros(len(part), np.bool_),
        )

    def _mapped(self, path: Path, kind: np.dtype[Any]) -> NDArray[Any]:
        if not path.stat().st_size:
            return np.empty(0, kind)
        with path.open("r+b") as file:
            self._mappings.append(mmap.mmap(file.fileno(), 0))
        return np.frombuffer(self._mappings[-1], kind)

    def unload(self) -> None:
        """Gives up the pages that have been read, if the range is long. The files keep the data."""
        for mapping in self._mappings if len(self.runs) > RUNS_AT_ONCE else ():
            mapping.madvise(mmap.MADV_DONTNEED)

    def stretches(
        self, start: float = -math.inf, end: float = math.inf
    ) -> Iterator[tuple[int, RunColumns]]:
        """Yields the runs from `start` to `end` in at least one stretch, each with its position."""
        low, high = self.runs.time.searchsorted(start), self.runs.time.searchsorted(end, "right")
        for first in range(low, max(high, low + 1), RUNS_AT_ONCE):
            if first > low:
                self.unload()
            yield first, self.runs[first : min(first + RUNS_AT_ONCE, high)]

    def where(
        self, test: Callable[[RunColumns], Mask], start: float = -math.inf, end: float = math.inf
    ) -> Positions:
        """Finds the runs from `start` to `end` that pass a test."""
        found = [first + np.flatnonzero(test(runs)) for first, runs in self.stretches(start, end)]
        return np.concatenate(found)

    def _by_stretch(self, positions: Positions) -> Iterator[Positions]:
        """Splits positions, so that going to runs all over the range does not load all of it."""
        for some in np.split(positions, np.flatnonzero(np.diff(positions // RUNS_AT_ONCE)) + 1):
            yield some
            self.unload()

    def take(self, positions: Positions) -> RunColumns:
        """Copies the runs at these positions."""
        parts = (vars(self.runs[some]).values() for some in self._by_stretch(positions))
        return RunColumns(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, positions: Positions) -> list[Run]:
        """Makes an object of each of these runs."""
        columns = map(np.ndarray.tolist, map(self.take(positions).column, Run._fields[1:]))
        return list(map(Run._make, zip(positions.tolist(), *columns, strict=True)))

    def mark_black_hole(self, failures: Positions) -> None:
        for some in self._by_stretch(failures):
            self.runs.on_black_hole[some] = True

    def details(
        self, positions: Positions, names: Sequence[str]
    ) -> Iterator[tuple[Positions, pa.Table]]:
        """Yields these columns of the endings at rising positions, with those, a part at a time."""
        for part, own in enumerate(np.split(positions, positions.searchsorted(self._ends[:-1]))):
            if len(own):
                first = self._ends[part] - self.files.sizes[part]
                yield own, self.files.read(part, names).take(own - first)
                self.unload()

    def shown_signature(self, mode: int, owner: int) -> str | None:
        """A failure's signature as the viewer may see it."""
        return self.modes[mode].shown_signature(self._is_private(self.owners[owner]))


def grouped(values: NDArray[Any]) -> dict[int, Positions]:
    """Returns each distinct number as it first comes, with its places in rising order."""
    coded = pa.array(values).dictionary_encode()
    # Short numbers are sorted several times faster.
    codes = np.asarray(coded.indices).astype(np.min_scalar_type(len(coded.dictionary)))
    places = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(coded.dictionary.to_pylist(), places, strict=False))


def is_among(values: NDArray[Any], wanted: Iterable[int]) -> Mask:
    """Does what `np.isin` does, without sorting the values."""
    numbers = pa.array(values)
    return np.asarray(pc.is_in(numbers, pa.array(wanted, numbers.type)))
