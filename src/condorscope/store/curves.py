"""Jobs' curves: every point while a job runs, and a few bytes for each attempt after that."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import pyarrow as pa


class CurveStore(Protocol):
    """Keeps tables of `CurvePoint` and of `PackedCurve`. Jobs are named by `job_keys`."""

    def add_points(self, points: pa.Table) -> None: ...

    def points(self, jobs: Sequence[int]) -> pa.Table:
        """Returns the points of these jobs that are not yet packed, in any order."""

    def all_points(self) -> Iterator[pa.Table]:
        """Yields all that are not yet packed, in parts that each have all points of their jobs."""

    def replace_points(self, packed: pa.Table) -> None:
        """Stores packed curves, and deletes the points of their jobs."""

    def packed(self, jobs: Sequence[int]) -> pa.Table: ...

    def delete_before(self, limit: float) -> None:
        """Deletes the packed curves of the attempts that ended before a time."""
