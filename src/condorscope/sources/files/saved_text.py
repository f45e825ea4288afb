"""Decodes a small file that a person typed or saved, in whichever encoding their program chose."""

# With every encoding allowed, chardet took one in four short Windows-1252 files for another.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode_saved(content: bytes) -> str:
    """Returns the text of a whole file. Excel, for one, saves plain CSV in Windows-1252."""
    # Not charset-normalizer, which garbled 18 of 400 valid UTF-8 tables of coordinates.
    import chardet  # Late, since most commands read no such file.

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    return content.decode(found["encoding"] or "utf-8", "replace")
