"""Whole ads in Parquet files: a row a job, and a column an attribute, holding its text.

Like values then stand together and compress well, and a search reads only what it names.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from condorscope.model.ads.texts import AdTexts, Attribute, as_indices, picked
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError
from condorscope.store.folder import write_durably
from condorscope.store.query import Matcher

# Users invent attributes freely. The rarest share one column, as a map.
_MOST_COLUMNS = 600
_RARE = "(rare)"


def write_ads(path: Path, ads: AdTexts) -> None:
    """Writes ads to a new Parquet file, with a checksum on each page."""
    ranked = sorted(ads.attributes, key=lambda name: -len(ads.attributes[name].rows))
    columns, repetitive = {}, []
    for name in sorted(ranked[:_MOST_COLUMNS]):
        codes, values = ads.codes(name)
        spelt = ads.attributes[name].name
        if len(values) < len(ads) / 4:
            repetitive.append(spelt)
            columns[spelt] = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), values)
        else:
            columns[spelt] = picked(values, codes)
    if rare := ranked[_MOST_COLUMNS:]:
        cells = AdTexts(len(ads), {n: ads.attributes[n] for n in rare}).cells().sort_by("row")
        starts = np.searchsorted(np.asarray(cells["row"]), np.arange(len(ads) + 1))
        names, texts = (cells[part].combine_chunks() for part in ("name", "value"))
        columns[_RARE] = pa.MapArray.from_arrays(starts.astype(np.int32), names, texts)
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns),
        sink,
        compression="zstd",
        use_dictionary=repetitive,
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
    except (OSError, pa.ArrowException, ValueError) as error:
        said = str(error).partition("\n")[0][:200]
        raise DamagedAds(path, f"it cannot be read: {said}") from None


class AdFile:
    """One Parquet file of ads. Opening and reading it raise DamagedAds if it is not whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _naming_damage(path):
            content = pa.BufferReader(path.read_bytes())
            metadata = pq.read_metadata(content)
            self._names = metadata.schema.to_arrow_schema().names
            self._file = pq.ParquetFile(
                content,
                metadata=metadata,
                read_dictionary=[n for n in self._names if n != _RARE],
                page_checksum_verification=True,
            )
        self.size: int = metadata.num_rows

    def read(self, wanted: Collection[str] | None = None) -> AdTexts:
        """Reads at least the `wanted` attributes, named in lower case, or else all."""
        names = [n for n in self._names if wanted is None or n.lower() in wanted or n == _RARE]
        with _naming_damage(self._path):
            table = self._file.read(names, use_threads=False)
        attributes: dict[str, Attribute] = {}
        for name in names:
            column = table[name].combine_chunks()
            if name == _RARE:
                pairs = column.cast(pa.list_(column.values.type))
                rows = pc.list_parent_indices(pairs)
                cells = pa.table({"row": rows, "name": column.keys, "value": column.items})
                attributes |= AdTexts.from_cells(self.size, cells).attributes
            else:
                codes = as_indices(column.indices)
                rows = np.flatnonzero(codes >= 0).astype(np.int32)
                attributes[name.lower()] = Attribute(name, rows, codes[rows], column.dictionary)
        return AdTexts(self.size, attributes)


def read_whole_file(path: Path, size: int) -> None:
    """Raises DamagedAds unless every page has its checksum, and there are so many ads."""
    file = AdFile(path)
    file.read()
    if file.size != size:
        raise DamagedAds(path, f"it has {file.size:,} ads, where the database lists {size:,}")


def scan(paths: Sequence[Path], matcher: Matcher) -> list[bytes | None]:
    """Returns for each file a bit for each ad that says if it matches, or None if it is damaged.

    This is the slow part of a search, and runs in a worker.
    """
    found: list[bytes | None] = []
    wanted = set(matcher.needed(AdTexts(0, {})))
    for path in paths:
        try:
            file = AdFile(path)
            ads = file.read(wanted)
            while not wanted.issuperset(needed := matcher.needed(ads)):
                wanted.update(needed)
                ads = file.read(wanted)
        except DamagedAds:
            found.append(None)
        else:
            found.append(np.packbits(matcher.matching(ads)).tobytes())
    return found


def scan_staged(size: int, cells: pa.Table, matcher: Matcher) -> bytes:
    """Does what `scan` does, for the newest ads, which are in no file yet."""
    return np.packbits(matcher.matching(AdTexts.from_cells(size, cells))).tobytes()
