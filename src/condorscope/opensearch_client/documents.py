"""Documents, their ids and their monthly indices. This needs no client library."""

import hashlib
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.ad import LAST_INSTANT

Json = dict[str, Any]


class BulkAction(NamedTuple):
    """One write of a bulk request."""

    # create, index, update or delete
    action: str
    index_name: str
    id: str
    document: Json | None = None

    def lines(self) -> tuple[Json, Json | None]:
        return {self.action: {"_index": self.index_name, "_id": self.id}}, self.document


_LONGEST_ID = 500


def document_id(*parts: object) -> str:
    """Joins parts to an id, which is hashed if it is empty or too long for OpenSearch."""
    key = "\x1f".join(map(str, parts))
    encoded = key.encode(errors="replace")
    return key if 0 < len(encoded) <= _LONGEST_ID else hashlib.sha256(encoded).hexdigest()


UNDATED = "undated"


def month_of(moment: float | None) -> str:
    """Returns the suffix of the monthly index for a time, such as `2026.09`."""
    if moment is None or not 0 <= moment <= LAST_INSTANT:
        return UNDATED
    return time.strftime("%Y.%m", time.gmtime(moment))


def as_documents(table: pa.Table) -> list[Json]:
    """Turns rows into documents. Nulls are left out, and so is infinity, which JSON lacks."""
    documents: list[Json] = [{} for _ in range(len(table))]
    for name, values in zip(table.column_names, table.columns, strict=True):
        if values.null_count == len(values):
            continue
        if values.type == pa.float64():
            values = pc.if_else(pc.less(pc.abs(values), math.inf), values, None)
        for document, value in zip(documents, values.to_pylist(), strict=True):
            if value is not None:
                document[name] = value
    return documents


def as_table(documents: Sequence[Json], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pylist(documents, schema)
