"""Decodes a small file that a person typed or saved, in whichever encoding their program chose."""

import re
from typing import NamedTuple

# Those of .xlsx and .ods files, and of .xls files.
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf")
# With every encoding allowed, chardet took one in four short Windows-1252 files for another.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "iso-8859-2", "mac-roman"),
)
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"
_ACCENTED_WORD = re.compile(r"[A-Za-z]{0,30}[^\0-\x7f](?:[A-Za-z]|[^\0-\x7f]){0,30}")


class Doubt(NamedTuple):
    """Why the text of a file may not be what its author wrote, and the line that shows it."""

    line: int
    message: str


class SavedText(NamedTuple):
    """The text of a file, with a doubt if its bytes could stand for another."""

    text: str
    doubt: Doubt | None = None


def decode_saved(content: bytes) -> SavedText:
    """Returns the text of a whole file. Excel, for one, saves plain CSV in Windows-1252."""
    # Not charset-normalizer, which garbled 18 of 400 valid UTF-8 tables of coordinates.
    import chardet  # Late, since most commands read no such file.

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "utf-8"
    text = content.decode(encoding, "replace")
    if encoding.lower().startswith("utf") or content.isascii():
        return SavedText(text)
    # For one stray byte, chardet gave up UTF-8, and so all other accents, in 90 of 90 sheets.
    as_utf8 = content.decode("utf-8", "replace")
    if 2 * as_utf8.count(_REPLACEMENT) <= sum(not letter.isascii() for letter in as_utf8):
        message = f"a byte is not UTF-8, and is shown as {_REPLACEMENT}. Type that word again"
        return SavedText(as_utf8, Doubt(_line_at(as_utf8, as_utf8.find(_REPLACEMENT)), message))
    # It also took the wrong one of these encodings for 54 of 360 sheets, with no less confidence.
    # So only a text that reads the same in Western and in Central Europe is beyond doubt.
    western, central = content.decode("cp1252", "replace"), content.decode("iso-8859-2")
    for word in _ACCENTED_WORD.finditer(text):
        if not word[0] == western[slice(*word.span())] == central[slice(*word.span())]:
            message = (
                f"the file is not UTF-8, and was read as {encoding}, which gives “{word[0]}”. "
                "To be sure of its accents, save it as UTF-8"
            )
            return SavedText(text, Doubt(_line_at(text, word.start()), message))
    return SavedText(text)


def _line_at(text: str, position: int) -> int:
    return len(text[: position + 1].splitlines())
