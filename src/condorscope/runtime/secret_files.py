"""Reads a password or a token from its file."""

from pathlib import Path


def read_password(file: Path) -> str:
    """An editor may add a line end or a byte order mark."""
    return file.expanduser().read_text("utf-8-sig", "replace").strip("\r\n")
