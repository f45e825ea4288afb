"""Many whole ads, unevaluated, held an attribute at a time.

A value is the text after `Name = ` in HTCondor's long format. Most values repeat from ad to ad,
so each distinct one is kept, checked and evaluated only once.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
ABSENT = -1


def as_indices(values: pa.Array) -> Indices:
    """Converts Arrow integers to NumPy's, with ABSENT for null."""
    return np.asarray(values.fill_null(ABSENT) if values.null_count else values, np.int32)


def as_mask(flags: pa.Array) -> Mask:
    """Converts Arrow booleans to NumPy's, with False for null."""
    return np.asarray(pc.fill_null(flags, False), np.bool_)


def encoded(values: pa.Array | pa.ChunkedArray) -> tuple[Indices, pa.Array]:
    """Dictionary-encodes values: returns each one's position among the distinct ones, and those."""
    whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    coded = whole.dictionary_encode()
    return as_indices(coded.indices), coded.dictionary


def picked(values: pa.Array, codes: Indices) -> pa.Array:
    """Returns the value at each code, with null for ABSENT. It undoes `encoded`."""
    return values.take(pa.array(codes, mask=codes < 0))


def characters_of(texts: pa.Array) -> bytes:
    """Returns all texts of an array as one, in which a search is far quicker than in each."""
    _, offsets, characters = texts.buffers()
    if not len(texts) or characters is None:
        return b""
    cuts = np.frombuffer(offsets, np.int32)[texts.offset :]
    return bytes(memoryview(characters)[cuts[0] : cuts[len(texts)]])


def numbers_as_texts(numbers: pa.Array) -> pa.Array:
    """Writes integers or reals as the long format does, in which a real always has a point."""
    texts = numbers.cast(pa.string())
    if pa.types.is_integer(numbers.type):
        return texts
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
    return pc.binary_join_element_wise(texts, pc.if_else(is_whole, ".0", ""), "")


@dataclass(frozen=True)
class Attribute:
    """One attribute of many ads: ad `rows[i]` has the text `values[codes[i]]`."""

    name: str
    # The ads that have it, in order. Where one is there twice, its last value holds.
    rows: Indices
    codes: Indices
    values: pa.Array

    def __reduce__(self) -> tuple[object, ...]:
        # A slice would be pickled with all of the array that it was cut from.
        return Attribute, (self.name, self.rows, self.codes, pa.concat_arrays([self.values]))


@dataclass(frozen=True)
class AdTexts:
    """`size` ads, as the unevaluated text of each of their attributes."""

    size: int
    # By name in lower case.
    attributes: Mapping[str, Attribute]

    def __len__(self) -> int:
        return self.size

    @classmethod
    def from_lines(
        cls,
        size: int,
        rows: Indices,
        lines: Indices,
        names: tuple[Indices, pa.Array],
        values: pa.Array,
    ) -> Self:
        """Builds ads from distinct lines: ad `rows[i]` has the name and value at `lines[i]`.

        The names are as `encoded` gives them.
        """
        spelling_of_line, spellings = names
        name_of_spelling, folded = encoded(pc.ascii_lower(spellings))
        # NumPy sorts 16-bit keys in linear time.
        name_of_line = name_of_spelling.astype(np.uint16 if len(folded) < 2**16 else np.int32)[
            spelling_of_line
        ]
        line_order, line_ends = _grouped(name_of_line, len(folded))
        rank = np.empty(len(values), np.int32)
        rank[line_order] = np.arange(len(values))
        order, ends = _grouped(name_of_line.take(lines), len(folded))
        rows, codes, values = (
            rows.take(order),
            rank.take(lines.take(order)),
            values.take(line_order),
        )
        spelt = spellings.to_pylist()
        attributes, start, first = {}, 0, 0
        for name, end, last in zip(folded.to_pylist(), ends, line_ends, strict=True):
            if end > start:
                attributes[name] = Attribute(
                    spelt[spelling_of_line[line_order[first]]],
                    rows[start:end],
                    codes[start:end] - np.int32(first),
                    values[first:last],
                )
            start, first = end, last
        return cls(size, attributes)

    @classmethod
    def from_cells(cls, size: int, cells: pa.Table) -> Self:
        """Builds ads from a table such as `cells` returns."""
        cells = cells.sort_by("row")
        names, values = (cells[c].cast(pa.string()).combine_chunks() for c in ("name", "value"))
        lines, _ = encoded(pc.binary_join_element_wise(names, values, "="))
        firsts = np.unique(lines, return_index=True)[1]
        rows = np.asarray(cells["row"], np.int32)
        return cls.from_lines(size, rows, lines, encoded(names.take(firsts)), values.take(firsts))

    @classmethod
    def from_dicts(cls, ads: Sequence[Mapping[str, str]]) -> Self:
        distinct: dict[tuple[str, str], int] = {}
        lines = [distinct.setdefault(line, len(distinct)) for ad in ads for line in ad.items()]
        rows = np.repeat(np.arange(len(ads), dtype=np.int32), [len(ad) for ad in ads])
        names, values = (pa.array([line[n] for line in distinct], pa.string()) for n in (0, 1))
        return cls.from_lines(len(ads), rows, np.array(lines, np.int32), encoded(names), values)

    @classmethod
    def from_long_texts(cls, texts: Sequence[str]) -> Self:
        """Builds ads from what `long_texts` returned. It checks nothing, so it is not for files."""
        split = pc.split_pattern(pa.array([text or None for text in texts], pa.string()), "\n")
        lines, distinct = encoded(pc.list_flatten(split))
        pairs = pc.split_pattern(distinct, " = ", max_splits=1)
        rows = np.asarray(pc.list_parent_indices(split), np.int32)
        names, values = (pc.list_element(pairs, n) for n in (0, 1))
        return cls.from_lines(len(texts), rows, lines, encoded(names), values)

    def codes(self, name: str) -> tuple[Indices, pa.Array]:
        """Returns each ad's position among an attribute's values, or ABSENT, and those values."""
        codes = np.full(self.size, ABSENT, np.int32)
        attribute = self.attributes.get(name.lower())
        if attribute is None:
            return codes, pa.array([], pa.string())
        codes[attribute.rows] = attribute.codes
        return codes, attribute.values

    def names(self) -> Collection[str]:
        return self.attributes.keys()

    def column(self, name: str) -> pa.DictionaryArray | None:
        """Returns an attribute's texts, with null where an ad lacks it, or None if all do."""
        if name not in self.attributes:
            return None
        codes, values = self.codes(name)
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), values, safe=False)

    def cells(self) -> pa.Table:
        """Returns a table with a row for each value of each ad: `row`, `name` and `value`."""
        parts = [pa.schema({"row": pa.int32(), "name": "string", "value": "string"}).empty_table()]
        for attribute in self.attributes.values():
            last = np.append(attribute.rows[1:] != attribute.rows[:-1], True)
            values = attribute.values.take(attribute.codes[last])
            names = pa.repeat(attribute.name, len(values))
            parts.append(pa.table({"row": attribute.rows[last], "name": names, "value": values}))
        return pa.concat_tables(parts).combine_chunks()

    @property
    def value_count(self) -> int:
        """How many attributes all ads have between them."""
        return sum(len(attribute.rows) for attribute in self.attributes.values())

    def sizes(self) -> Indices:
        """Returns how many attributes each ad has."""
        counts = np.zeros(self.size, np.int32)
        for attribute in self.attributes.values():
            counts[attribute.rows] += 1
        return counts

    def text_bytes(self) -> int:
        """Returns the size that the ads would have in the long format."""
        return sum(
            len(a.rows) * len(f"{a.name} = \n")
            + int(np.asarray(pc.binary_length(a.values))[a.codes].sum())
            for a in self.attributes.values()
        )

    def ad(self, row: int) -> dict[str, str]:
        found = {}
        for _, attribute in sorted(self.attributes.items()):
            if len(codes := attribute.codes[attribute.rows == row]):
                found[attribute.name] = attribute.values[codes[-1]].as_py()
        return found

    def long_format(self) -> bytes:
        """Returns the ads as `condor_q -long` prints them, with a blank line after each."""
        return "".join(f"{ad}\n\n" for ad in self.long_texts()).encode()

    def long_texts(self) -> list[str]:
        """Returns each ad as its `Name = value` lines."""
        cells = self.cells().sort_by("row")
        lines = pc.binary_join_element_wise(cells["name"], cells["value"], " = ").combine_chunks()
        starts = np.searchsorted(np.asarray(cells["row"]), np.arange(self.size + 1))
        ads = pc.binary_join(pa.ListArray.from_arrays(starts.astype(np.int32), lines), "\n")
        texts: list[str] = ads.to_pylist()
        return texts

    def filter(self, keep: Mask) -> "AdTexts":
        if keep.all():
            return self
        renumbered = (np.cumsum(keep) - 1).astype(np.int32)
        attributes = {}
        for name, old in self.attributes.items():
            if (kept := keep[old.rows]).any():
                used, codes = np.unique(old.codes[kept], return_inverse=True)
                rows, values = renumbered[old.rows[kept]], old.values.take(used)
                attributes[name] = Attribute(old.name, rows, codes.astype(np.int32), values)
        return AdTexts(int(keep.sum()), attributes)

    def in_order(self, order: NDArray[np.integer]) -> "AdTexts":
        """Returns all the ads in another order, which lists each position once."""
        places = np.argsort(order).astype(np.int32)

        def moved(old: Attribute) -> Attribute:
            if 8 * len(old.rows) < self.size:
                rising = np.argsort(rows := places[old.rows], kind="stable")
                return Attribute(old.name, rows[rising], old.codes[rising], old.values)
            codes = self.codes(old.name)[0].take(order)
            rows = np.flatnonzero(codes >= 0).astype(np.int32)
            return Attribute(old.name, rows, codes.take(rows), old.values)

        return self.rewritten(moved)

    def rewritten(self, change: Callable[[Attribute], Attribute | None]) -> "AdTexts":
        """Returns the ads with `change` applied to each attribute. None from it drops that one."""
        changed = ((name, change(attribute)) for name, attribute in self.attributes.items())
        return AdTexts(self.size, {name: new for name, new in changed if new is not None})


def _grouped(keys: NDArray[np.generic], count: int) -> tuple[NDArray[np.intp], list[int]]:
    """Returns the order that brings equal keys together, and where each key's run ends."""
    order = np.argsort(keys, kind="stable")
    return order, np.searchsorted(keys, np.arange(count, dtype=keys.dtype), "right", order).tolist()


def joined(parts: Sequence[AdTexts]) -> AdTexts:
    """Returns the ads of all parts, in their order."""
    if len(parts) == 1:
        return parts[0]
    pieces: dict[str, list[tuple[int, Attribute]]] = {}
    size = 0
    for part in parts:
        for name, attribute in part.attributes.items():
            pieces.setdefault(name, []).append((size, attribute))
        size += len(part)
    return AdTexts(size, {name: _joined_attribute(found) for name, found in pieces.items()})


def _joined_attribute(pieces: Sequence[tuple[int, Attribute]]) -> Attribute:
    values = pa.concat_arrays([piece.values for _, piece in pieces])
    recoded = np.arange(len(values), dtype=np.int32)
    # Values that hardly repeat within a large piece will not across pieces either.
    if not all(1000 < 0.9 * len(piece.rows) < len(piece.values) for _, piece in pieces[:2]):
        recoded, values = encoded(values)
    starts = np.cumsum([0, *(len(piece.values) for _, piece in pieces[:-1])])
    rows = [piece.rows + np.int32(first_row) for first_row, piece in pieces]
    codes = [recoded[piece.codes + s] for (_, piece), s in zip(pieces, starts, strict=True)]
    return Attribute(pieces[0][1].name, np.concatenate(rows), np.concatenate(codes), values)
