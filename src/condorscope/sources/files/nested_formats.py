"""JSON and XML: a list of ads or events, or one after another."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

from condorscope.sources.files.problems import LARGEST_RECORD, TOO_LARGE, FileProblem

# A record, with the line on which it starts.
Record = tuple[int, dict[str, Any]]
# Gives the record at a position, and where it ends. Raises ValueError.
_Decoder = Callable[[str, int], tuple[dict[str, Any], int]]
# Bytes that were not UTF-8 arrive as \xNN, which JSON does not know.
_ESCAPE = re.compile(rb"\\\\|\\(?=x[0-9a-f]{2})")
_DEEPEST, _NESTING = 100, (dict, list)
_XML_TAG = re.compile(r"<(/?)c>")


def _refuse_deep(values: Iterable[Any], depth: int) -> None:
    if depth > _DEEPEST:
        raise ValueError
    for value in values:
        if type(value) in _NESTING:
            _refuse_deep(value.values() if isinstance(value, dict) else value, depth + 1)


def _records(
    chunks: Iterable[bytes], file: str, opening: str, decode: _Decoder
) -> Iterator[Record | FileProblem]:
    """Yields each record that starts with `opening`. After a broken one it finds the next."""
    text, line, source = "", 1, iter(chunks)
    position, ended = 0, False

    def advance(to: int) -> None:
        nonlocal line, position
        line, position = line + text.count("\n", position, to), to

    # What is looked for: after a record that is too large, only an opening at its depth.
    wanted = opening
    while True:
        start = text.find(wanted, position)
        if start < 0:
            advance(max(position, len(text) - len(wanted)))
        else:
            advance(start := start + len(wanted) - len(opening))
            wanted = opening
            try:
                record, end = decode(text, start)
                _refuse_deep(record.values(), 1)
            except (ValueError, RecursionError):
                # The next record starts at the same depth on its line, or follows a bracket.
                indent = re.match(r"\s*", text[text.rfind("\n", 0, start) + 1 : start])
                following = f"\n{indent[0] if indent else ''}{opening}"
                after = text.find(following, start)
                if after >= 0 or ended:
                    fault = "is broken" if after >= 0 else "is cut off or broken"
                    yield FileProblem(
                        file, line, f"the record that starts here {fault}; it is left out"
                    )
                    if after < 0:
                        return
                    advance(after)
                    continue
                if len(text) - start > LARGEST_RECORD:
                    hint = ", with all that is on the same line" * ("\n" not in text[start:])
                    yield FileProblem(file, line, TOO_LARGE + hint)
                    wanted = following
                    continue
            else:
                yield line, record
                advance(end)
                continue
        if ended:
            return
        # The line's start is kept, for its indent.
        keep = max(text.rfind("\n", 0, position) + 1, position - 80)
        chunk = next(source, None)
        text, position, ended = (
            text[keep:] + (chunk or b"").decode(),
            position - keep,
            chunk is None,
        )


def json_records(chunks: Iterable[bytes], file: str) -> Iterator[Record | FileProblem]:
    """Yields each JSON object of a file, with its line."""
    mended = (_ESCAPE.sub(rb"\\\\", chunk) if b"\\x" in chunk else chunk for chunk in chunks)
    return _records(mended, file, "{", json.JSONDecoder(strict=False).raw_decode)


def xml_records(chunks: Iterable[bytes], file: str) -> Iterator[Record | FileProblem]:
    """Yields each ClassAd of an XML file, with its line."""
    return _records(chunks, file, "<c>", _decode_xml)


def _decode_xml(text: str, start: int) -> tuple[dict[str, Any], int]:
    depth = 0
    for tag in _XML_TAG.finditer(text, start):
        depth += -1 if tag[1] else 1
        if depth == 0:
            try:
                return _xml_value(ElementTree.fromstring(text[start : tag.end()])), tag.end()
            except (ElementTree.ParseError, IndexError) as error:
                raise ValueError from error
    raise ValueError


def _xml_value(element: ElementTree.Element) -> Any:
    content = element.text or ""
    match element.tag:
        case "c":
            return {attribute.get("n", ""): _xml_value(attribute[0]) for attribute in element}
        case "l":
            return list(map(_xml_value, element))
        case "i":
            return int(content)
        case "r":
            return float(content)
        case "b":
            return element.get("v") == "t"
        case "e":
            return f"/Expr({content})/"
    return content if element.tag == "s" else None
