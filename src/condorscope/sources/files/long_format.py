"""`Name = value` lines: history files, where a banner ends each ad, and `-long` dumps.

Lines repeat from ad to ad, so each distinct one is looked at once, in Arrow.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import classad2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.texts import AdTexts, Indices, Mask, as_mask, characters_of, encoded
from condorscope.sources.classad.evaluated_ads import LITERAL
from condorscope.sources.classad.literals import NAME
from condorscope.sources.files.decoding import count_lines
from condorscope.sources.files.problems import LARGEST_RECORD, TOO_LARGE, FileProblem

BLOCK_BYTES = 16 << 20
_SMALLEST_REAL_AD, _LONGEST_BANNER = 40, 4096
BANNER = b"\n***"
# Bytes that are not UTF-8 arrive here as escapes.
_STRAY = r"(?:\\x[0-9a-f]{2}|[\x00-\x20\x{a0}\x{200b}\x{fffd}])"
_NOISE = rf"^(?:#|-- |```|{_STRAY}*$)"
# In an epoch history, these records are file transfers and starts, not ended runs.
_OTHER_RECORD = r"^\*\*\* (?:INPUT|OUTPUT|CHECKPOINT|SPAWN|COMMON)\b"
_DIGITS_ALIKE = bytes.maketrans(b"023456789", b"111111111")
_EPOCH_TIME = re.compile(r"CurrentTime *= *([0-9]+)")


@dataclass(frozen=True)
class AdBlock:
    """Some ads that were read from a file together."""

    ads: AdTexts
    # Where each ad starts in its file.
    lines: Indices
    # True if they stand in the order in which a schedd wrote them, with none left out.
    is_history: bool = False
    is_epochs: bool = False
    # Each ad's file, if they are from several.
    files: Sequence[str] = ()


@lru_cache(maxsize=16384)
def _is_expression(value: str) -> bool:
    # Bare, the parser would stop after one expression and ignore what follows.
    forms = (f"A = {value}\n", f"A = ({value})\n")
    return all(len(classad2.parseOne(form, classad2.ParserType.Old)) == 1 for form in forms)


def _are_expressions(values: pa.Array) -> Mask:
    """Tells which values parse. Values that differ only in digits are parsed once."""
    alike = pa.py_buffer(characters_of(values).translate(_DIGITS_ALIKE))
    codes, shapes = encoded(pa.StringArray.from_buffers(len(values), values.buffers()[1], alike))
    valid = as_mask(pc.match_substring_regex(shapes, LITERAL))
    others = np.flatnonzero(~valid)
    valid[others] = [_is_expression(shape) for shape in shapes.take(others).to_pylist()]
    return valid[codes]


class _DistinctLines:
    """Splits each distinct line into name and value, and has a mask for each kind of line."""

    def __init__(self, lines: pa.Array) -> None:
        # Each line is cut at its first =, into three pieces that share its characters.
        starts = np.frombuffer(lines.buffers()[1], np.int32, len(lines) + 1)
        signs = np.asarray(pc.find_substring(lines, "="))
        has_sign = signs >= 0
        cuts = np.empty(3 * len(lines) + 1, np.int32)
        cuts[0::3], cuts[1::3] = starts, np.where(has_sign, starts[:-1] + signs, starts[1:])
        cuts[2::3] = cuts[1::3] + has_sign
        pieces = pa.StringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), lines.buffers()[2])
        firsts = np.arange(0, len(pieces), 3, dtype=np.int32)
        name_codes, names = encoded(pieces.take(firsts))
        self.blank = as_mask(pc.equal(pc.ascii_trim_whitespace(names), ""))[name_codes] & ~has_sign
        self.names = names = pc.replace_substring_regex(names, rf"^{_STRAY}+|{_STRAY}+$", "")
        self.spellings, self.values = name_codes, pc.ascii_trim_whitespace(pieces.take(firsts + 2))
        self.name_codes = encoded(pc.ascii_lower(names))[0][name_codes]

        def named(pattern: str) -> Mask:
            return as_mask(pc.match_substring_regex(names, pattern))[name_codes]

        self.banner, self.other_record = named(r"^\*\*\*"), named(_OTHER_RECORD)
        self.valid = named(f"^{NAME}$")
        self.noise = named(_NOISE) & ~(named("^$") & has_sign)
        self.valid &= _are_expressions(self.values)
        self.broken = ~(self.valid | self.noise | self.banner)


def _unseparated_starts(names: Indices, is_first: Mask) -> Mask:
    """Finds ads that follow another with no separator, by its first two names coming again."""
    starts = np.flatnonzero(is_first)
    is_again = names == np.repeat(names[starts], np.diff(starts, append=len(names)))
    again = np.flatnonzero((is_again & ~is_first)[:-1])
    first = starts[np.searchsorted(starts, again) - 1]
    joined = np.zeros(len(names), np.bool_)
    joined[again] = (names[again + 1] == names[first + 1]) & (again > first + 1)
    return joined


def _lines_of(text: bytes) -> pa.Array:
    """Returns the lines with their ends, which share the text's memory. The last may be empty."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    cuts = np.concatenate([[0], ends, [len(text)]], dtype=np.int32, casting="unsafe")
    lines = pa.StringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), pa.py_buffer(text))
    if not text.isascii():
        lines.validate(full=True)
    return lines


def parse_long(
    text: bytes, file: str = "", first_line: int = 1, bannered: bool = False, is_last: bool = True
) -> tuple[AdBlock, list[FileProblem]]:
    """Parses ads in the long format. One that is broken or cut off is left out, and reported.

    If `bannered`, only a banner ends an ad, and otherwise a blank line does too. `is_last` says
    that the text ends its file, where an ad that is much shorter than the others counts as cut off.
    """
    codes, distinct = encoded(_lines_of(text))
    kinds = _DistinctLines(distinct)
    is_end = (kinds.banner if bannered else kinds.banner | kinds.blank).take(codes)
    ends = np.flatnonzero(is_end)
    # From here on, only lines that are meant to be attributes.
    places = np.flatnonzero((kinds.valid | kinds.broken).take(codes))
    lines, records = codes.take(places), np.cumsum(is_end, dtype=np.int32).take(places)
    is_first = np.diff(records, prepend=np.int32(-1)) > 0
    joined = _unseparated_starts(kinds.name_codes.take(lines), is_first)
    is_start = joined | is_first
    rows, starts = np.cumsum(is_start, dtype=np.int32) - 1, np.flatnonzero(is_start)

    faults: dict[int, tuple[int, str]] = {}
    for at in np.flatnonzero(kinds.broken.take(lines))[::-1]:
        faults[rows[at]] = places[at], "this is not a whole `Name = value` line"
    if bannered:
        cut = np.append(joined[starts[1:]], records[-1:] == len(ends))
        for row in np.flatnonzero(cut):
            faults[int(row)] = places[starts[row]], "the record that starts here is cut off"
    elif len(starts) > 1 and is_last and not text.endswith(b"\n\n"):
        # With no banner, only its size gives a cut-off ad away. Typed ads vary more than real ones.
        sizes = np.bincount(rows)
        could_be_cut = sizes[:-1].min() >= _SMALLEST_REAL_AD or not text.endswith(b"\n")
        if could_be_cut and sizes[-1] < 0.8 * sizes[:-1].min():
            faults[rows[-1]] = places[starts[-1]], "the record that starts here is cut off"

    keep = np.ones(len(starts), np.bool_)
    keep[list(faults)] = False
    banners = np.append(codes[ends], codes[0])[records[starts]]
    keep &= ~kinds.other_record[banners]
    if not keep.all():
        kept = keep[rows]
        rows, lines = (np.cumsum(keep, dtype=np.int32) - 1)[rows[kept]], lines[kept]
    ads = AdTexts.from_lines(
        int(keep.sum()), rows, lines, (kinds.spellings, kinds.names), kinds.values
    )
    is_epochs = any("RunInstanceId" in line for line in distinct.take(codes[ends[:8]]).to_pylist())
    if is_epochs:
        ads = _dated_by_banners(ads, distinct.take(banners[keep]).to_pylist())
    problems = [
        FileProblem(file, first_line + int(place), f"{fault}; that ad is left out")
        for place, fault in sorted(faults.values())
    ]
    return AdBlock(
        ads, (places[starts[keep]] + first_line).astype(np.int32), bannered, is_epochs
    ), problems


def _dated_by_banners(ads: AdTexts, banners: list[str]) -> AdTexts:
    """Adds EpochWriteDate, which the first releases with epoch histories had only in banners."""
    if (ads.codes("EpochWriteDate")[0] >= 0).all():
        return ads
    times = (_EPOCH_TIME.search(banner) for banner in banners)
    dates = AdTexts.from_dicts([{"EpochWriteDate": time[1]} if time else {} for time in times])
    return AdTexts(len(ads), {**ads.attributes, **dates.attributes})


def end_of_records(text: bytes, bannered: bool) -> int:
    """Returns where the last record that is surely whole ends, or 0 if there is none."""
    if not bannered:
        blank = text.rfind(b"\n\n")
        return blank + 2 if blank >= 0 else 0
    banner = text.rfind(BANNER, 0, text.rfind(b"\n"))
    return text.index(b"\n", banner + 1) + 1 if banner >= 0 else 0


class _Skipped(NamedTuple):
    lines: int


def _skip_record(text: bytes, chunks: Iterator[bytes], bannered: bool) -> tuple[int, bytes]:
    """Reads past a record without keeping it. Returns its number of lines, and what follows it."""
    lines, record_end = 0, re.compile(rb"\n\*\*\*.*\n" if bannered else rb"\n\*\*\*.*\n|\n\n")
    for chunk in chain([b""], chunks):
        text += chunk
        if end := record_end.search(text):
            return lines + count_lines(text[: end.end()]), text[end.end() :]
        lines, text = lines + count_lines(text[:-_LONGEST_BANNER]), text[-_LONGEST_BANNER:]
    return lines, b""


def _cut_at_records(source: Iterable[bytes]) -> Iterator[tuple[bytes, bool] | _Skipped]:
    """Yields blocks of whole records, each with whether the file has banners, and then the rest."""
    pending: list[bytes] = []
    size, due, bannered, chunks = 0, BLOCK_BYTES, False, iter(source)
    for chunk in chunks:
        pending.append(chunk)
        size += len(chunk)
        if size < due:
            continue
        text = b"".join(pending)
        bannered = bannered or BANNER in text
        if end := end_of_records(text, bannered):
            yield text[:end], bannered
            text = text[end:]
        elif size > LARGEST_RECORD:
            lines, text = _skip_record(text, chunks, bannered)
            yield _Skipped(lines)
        pending, size = [text], len(text)
        due = max(size + 1, BLOCK_BYTES)
    text = b"".join(pending)
    yield text, bannered or BANNER in text


def read_long(chunks: Iterable[bytes], file: str) -> Iterator[AdBlock | FileProblem]:
    """Yields the ads of a long-format file of any size in blocks, and its problems."""
    line = 1
    parsing: deque[Future[tuple[AdBlock, list[FileProblem]]]] = deque()

    def parsed(leave: int) -> Iterator[AdBlock | FileProblem]:
        while len(parsing) > leave:
            block, problems = parsing.popleft().result()
            yield from problems
            yield block

    # The next piece is parsed while the caller works on this one.
    with ThreadPoolExecutor(1) as thread:
        for piece in _cut_at_records(chunks):
            if isinstance(piece, _Skipped):
                yield from parsed(leave=0)
                yield FileProblem(file, line, TOO_LARGE)
                line += piece.lines
            else:
                parsing.append(thread.submit(parse_long, piece[0], file, line, piece[1]))
                line += count_lines(piece[0])
                yield from parsed(leave=1)
        yield from parsed(leave=0)
