"""The helpers that spare large tables time and memory must leave their values alone."""

import numpy as np
import pyarrow as pa

from condorscope.model.tables import distinct_rows, kept, sharing_constants

ROWS = 5000


def queue(*owners):
    columns = {"id": np.arange(ROWS), "cores": np.ones(ROWS), "site": pa.nulls(ROWS, pa.string())}
    # It has the same value at both ends, and another between them.
    columns["gpus"] = np.arange(ROWS) == 7
    return pa.concat_tables(
        pa.table(columns | {"cores": np.ones(ROWS), "owner": [owner] * ROWS}) for owner in owners
    )


def test_chunks_with_one_value_share_memory():
    jobs = queue("ann", "bob", "ann")
    shared = sharing_constants(jobs)
    assert shared.equals(jobs)
    assert shared["cores"].get_total_buffer_size() < 2 * 8 * ROWS


def test_a_column_of_structs_passes_through_the_sharing():
    jobs = pa.table({"value": [{"kind": 1}] * ROWS})
    assert sharing_constants(jobs).equals(jobs)


def test_kept_gives_the_rows_that_a_filter_does():
    jobs = queue("ann", "bob")
    keep = pa.chunked_array([np.arange(2 * ROWS) % 3 > 0])
    assert kept(jobs, keep).equals(jobs.filter(keep))


def test_rows_stay_distinct_over_many_columns_with_many_values():
    """Together these columns have more combinations than 64 bits can number."""
    columns = {f"c{n}": [*range(255), None, 0, 0] for n in range(9)}
    table = pa.table({"first": [0] * 257 + [1]} | columns)
    places, rows = distinct_rows(table, table.column_names)
    assert places.tolist() == [*range(256), 0, 256]
    assert [rows[place] for place in places] == table.to_pylist()
