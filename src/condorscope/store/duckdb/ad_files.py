"""Whole ads in Parquet files: a row a job, and a column an attribute.

Like values then stand together and compress well, and a search reads only what it names. A column
holds integers or reals if all its values are such, and otherwise each value's unevaluated text.
"""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from condorscope.model.ads.texts import (
    AdTexts,
    Attribute,
    as_mask,
    encoded,
    numbers_as_texts,
    picked,
)
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError
from condorscope.store.folder import write_durably

# Users invent attributes freely. Past so many, those that few ads have share maps, by their hash.
_MOST_COLUMNS, _RARE_SHARE, _MAPS = 600, 0.25, 32
# Formats 1 and 2 had one map, of this name.
_RARE = "(rare)"
# Beside a column of reals, this has those that were not written as Arrow writes them.
_SPELLING = " (as written)"
_REAL = r"^-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?$|^-?[1-9][eE][-+]?[0-9]{1,2}$"
_ENCODINGS = {
    pa.int64(): "DELTA_BINARY_PACKED",
    pa.float64(): "BYTE_STREAM_SPLIT",
    pa.string(): "DELTA_BYTE_ARRAY",
}
# A dictionary is the smaller where each value comes so many times.
_REPEATS_OF_TEXTS, _REPEATS_OF_NUMBERS = 4, 12


def _map_of(name: str) -> str:
    return f"(rare {zlib.crc32(name.encode()) % _MAPS})"


def _as_numbers(texts: pa.Array) -> tuple[pa.Array, pa.Array | None] | None:
    """Converts texts that are all integers or all reals. Also returns any odd spellings."""
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            # A cast that fails still goes through all values.
            texts[:8].cast(kind)
            numbers = texts.cast(kind)
            is_odd = pc.not_equal(numbers_as_texts(numbers), texts)
            if not pc.all(pc.is_finite(numbers)).as_py():
                return None
            if not is_odd.true_count:
                return numbers, None
            if pc.all(pc.match_substring_regex(texts.filter(is_odd), _REAL)).as_py():
                return numbers, pc.if_else(is_odd, texts, None)
    return None


def _as_map(ads: AdTexts, names: Collection[str]) -> pa.MapArray:
    cells = AdTexts(len(ads), {name: ads.attributes[name] for name in names}).cells().sort_by("row")
    starts = np.searchsorted(np.asarray(cells["row"]), np.arange(len(ads) + 1))
    keys, texts = (cells[part].combine_chunks() for part in ("name", "value"))
    return pa.MapArray.from_arrays(starts.astype(np.int32), keys, texts)


def _columns_of(ads: AdTexts, name: str) -> Iterator[tuple[str, pa.Array]]:
    (codes, values), spelt = ads.codes(name), ads.attributes[name].name
    numbers, spellings = _as_numbers(values) or (None, None)
    repeats = _REPEATS_OF_TEXTS if numbers is None else _REPEATS_OF_NUMBERS
    values = values if numbers is None else numbers
    if len(values) * repeats < len(ads):
        yield (
            spelt,
            pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), values, safe=False),
        )
    else:
        yield spelt, picked(values, codes)
    if spellings is not None:
        yield spelt + _SPELLING, picked(spellings, codes)


def write_ads(path: Path, ads: AdTexts) -> None:
    """Writes ads to a new Parquet file, with a checksum on each page."""
    ranked = sorted(ads.attributes, key=lambda name: -len(ads.attributes[name].rows))
    maps: dict[str, list[str]] = {}
    columns: dict[str, pa.Array] = {}
    for rank, name in sorted(enumerate(ranked), key=lambda pair: pair[1]):
        if rank < _MOST_COLUMNS or len(ads.attributes[name].rows) > _RARE_SHARE * len(ads):
            columns.update(_columns_of(ads, name))
        else:
            maps.setdefault(_map_of(name), []).append(name)
    plain = {name: _ENCODINGS[c.type] for name, c in columns.items() if c.type in _ENCODINGS}
    sink = pa.BufferOutputStream()
    pq.write_table(
        # The maps come last, so that a column's place in the table is its place in the file.
        pa.table(columns | {name: _as_map(ads, names) for name, names in maps.items()}),
        sink,
        compression="zstd",
        use_dictionary=[name for name in columns if name not in plain],
        column_encoding=plain,
        max_rows_per_page=len(ads),
        write_statistics=False,
        store_schema=False,
        write_page_checksum=True,
    )
    write_durably(path, memoryview(sink.getvalue()))


class DamagedAds(StoreError):
    """A file of ads is missing or cannot be read."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(Failure(Cause.STORE, f"{path}: {cause}"))
        self.cause = cause


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DamagedAds(path, "it is not there") from None
    except (OSError, pa.ArrowException, ValueError, IndexError) as error:
        said = str(error).partition("\n")[0][:200]
        raise DamagedAds(path, f"it cannot be read: {said}") from None


class AdFile:
    """One Parquet file of ads, as an `AdReader`. Any use raises DamagedAds if it is not whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _naming_damage(path):
            self._source = pa.OSFile(str(path))
            self._reader = self._open()
            self._columns: list[str] = self._reader.schema_arrow.names
        self._places = dict(zip(map(str.lower, self._columns), count()))
        self._rare: dict[str, AdTexts] = {}

    def __len__(self) -> int:
        return int(self._reader.metadata.num_rows)

    def _open(self, **options: object) -> pq.ParquetReader:
        # `ParquetFile` would take longer over the names of the columns than over reading two.
        reader = pq.ParquetReader()
        reader.open(self._source, page_checksum_verification=True, pre_buffer=False, **options)
        return reader

    @cached_property
    def _with_dictionaries(self) -> pq.ParquetReader:
        plain = sum(not name.startswith("(") for name in self._columns)
        return self._open(metadata=self._reader.metadata, read_dictionary=range(plain))

    def _read(self, place: int) -> pa.Array:
        with _naming_damage(self._path):
            chunk = self._reader.metadata.row_group(0).column(place)
            is_coded = chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page
            column = (self._with_dictionaries if is_coded else self._reader).read_column(place)
            return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def _in_map(self, name: str) -> AdTexts:
        if name not in self._places:
            return AdTexts(len(self), {})
        if name not in self._rare:
            with _naming_damage(self._path):
                column = self._reader.read_column(self._places[name]).combine_chunks()
            rows = pc.list_parent_indices(column.cast(pa.list_(column.values.type)))
            cells = pa.table({"row": rows, "name": column.keys, "value": column.items})
            self._rare[name] = AdTexts.from_cells(len(self), cells)
        return self._rare[name]

    def _map_with(self, name: str) -> AdTexts:
        return self._in_map(_RARE if _RARE in self._places else _map_of(name))

    def names(self) -> list[str]:
        in_maps = (self._in_map(name).names() for name in self._places if name.startswith("("))
        return [name for some in (self._places, *in_maps) for name in some if ")" not in name]

    def column(self, name: str) -> pa.Array | None:
        if name not in self._places or ")" in name:
            return self._map_with(name).column(name)
        column = self._read(self._places[name])
        if column.type != pa.string():
            return column
        # Such texts hardly repeat, so each stands for itself.
        is_absent = as_mask(column.is_null())
        codes = pa.array(np.arange(len(column), dtype=np.int32), mask=is_absent)
        return pa.DictionaryArray.from_arrays(codes, column.fill_null("undefined"), safe=False)

    def _attribute(self, name: str, rows: NDArray[np.int64] | None) -> Attribute | None:
        def chosen(column: pa.Array) -> pa.Array:
            return column if rows is None else column.take(rows)

        if name in self._places:
            spelt, column = (
                self._columns[self._places[name]],
                chosen(self._read(self._places[name])),
            )
        elif (in_map := self._map_with(name)).attributes.get(name):
            spelt, column = in_map.attributes[name].name, chosen(in_map.column(name))
        else:
            return None
        if name + _SPELLING in self._places:
            spellings = chosen(self._read(self._places[name + _SPELLING])).cast(pa.string())
            column = pc.coalesce(spellings, numbers_as_texts(column))
        if pa.types.is_dictionary(column.type):
            codes, used = encoded(column.indices)
            values = column.dictionary.take(used)
        else:
            codes, values = encoded(column)
        values = values if values.type == pa.string() else numbers_as_texts(values)
        having = np.flatnonzero(codes >= 0).astype(np.int32)
        return Attribute(spelt, having, codes[having], values) if len(having) else None

    def read(
        self, wanted: Collection[str] | None = None, rows: NDArray[np.int64] | None = None
    ) -> AdTexts:
        """Reads the attributes that are named, in lower case, of the ads at `rows`. None is all."""
        found = (
            (n, self._attribute(n, rows)) for n in (self.names() if wanted is None else wanted)
        )
        size = len(self) if rows is None else len(rows)
        return AdTexts(size, {name: attribute for name, attribute in found if attribute})


def read_whole_file(path: Path, size: int) -> None:
    """Raises DamagedAds unless every page has its checksum, and there are so many ads."""
    file = AdFile(path)
    file.read(rows=np.empty(0, np.int64))
    if len(file) != size:
        raise DamagedAds(path, f"it has {len(file):,} ads, where the database lists {size:,}")
