"""Keeps jobs' curves in OpenSearch."""

import base64
from collections.abc import Iterator, Sequence
from hashlib import blake2b

import pyarrow as pa

from condorscope.model.curves.packing import PackedCurve
from condorscope.model.curves.points import POINT_SCHEMA
from condorscope.model.rows import to_table
from condorscope.opensearch_client.documents import BulkAction, Json, as_documents, as_table
from condorscope.store.curves import CurveStore
from condorscope.store.opensearch.database import OpenSearchDatabase
from condorscope.store.opensearch.filters import bounded, one_of

_POINTS_AT_A_TIME, _WRITES_AT_A_TIME = 50_000, 5000


def _id_of(*parts: object) -> str:
    """It follows from the content, so that what two servers both write is stored once."""
    return base64.urlsafe_b64encode(blake2b(repr(parts).encode(), digest_size=12).digest()).decode()


class OpenSearchCurves(CurveStore):
    """Implements `CurveStore` with a document for each point, and one for each packed curve."""

    def __init__(self, database: OpenSearchDatabase) -> None:
        self._database, self._client = database, database.client
        self._points, self._packed = database.indices.points, database.indices.curves

    def add_points(self, points: pa.Table) -> None:
        for start in range(0, len(points), _WRITES_AT_A_TIME):
            documents = as_documents(points.slice(start, _WRITES_AT_A_TIME))
            writes = [
                BulkAction("index", self._points, f"{point['job']} {point['time']}", point)
                for point in documents
            ]
            with self._database.writing():
                self._client.write(writes)

    def _matching(self, query: Json) -> pa.Table:
        return as_table(self._database.ready().documents(self._points, query), POINT_SCHEMA)

    def points(self, jobs: Sequence[int]) -> pa.Table:
        return self._matching(one_of("job", jobs))

    def all_points(self) -> Iterator[pa.Table]:
        parts = -(-self._database.ready().count(self._points) // _POINTS_AT_A_TIME)
        for part in range(parts):
            # Keys are spread evenly over all 64-bit numbers.
            least, beyond = (2**64 * each // parts - 2**63 for each in (part, part + 1))
            yield self._matching({"range": {"job": {"gte": least, "lte": beyond - 1}}})

    def add_packed(self, packed: pa.Table) -> None:
        writes = [
            BulkAction(
                *("index", self._packed, _id_of(curve["job"], curve["data"])),
                curve | {"data": base64.b64encode(curve["data"]).decode()},
            )
            for curve in packed.to_pylist()
        ]
        with self._database.writing():
            self._client.write(writes)

    def replace_points(self, packed: pa.Table) -> None:
        self.add_packed(packed)
        with self._database.writing():
            self._client.delete_matching(self._points, one_of("job", packed["job"].to_pylist()))

    def packed(self, jobs: Sequence[int]) -> pa.Table:
        found = self._database.ready().documents(self._packed, one_of("job", jobs))
        curves = [PackedCurve(d["job"], d["ended_at"], base64.b64decode(d["data"])) for d in found]
        return to_table(PackedCurve, curves)

    def delete_before(self, limit: float) -> None:
        with self._database.writing():
            self._client.delete_matching(self._packed, bounded("ended_at", lt=int(limit)))
