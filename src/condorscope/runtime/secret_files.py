"""Reads a password or a token from its file."""

from pathlib import Path


def read_password(file: Path) -> str:
    """Returns a file's text, without the line end or byte order mark that an editor may add."""
    return file.expanduser().read_text("utf-8-sig", "replace").strip("\r\n")
