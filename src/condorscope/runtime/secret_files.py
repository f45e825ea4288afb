"""Reads a password or a token from its file."""

import json
from pathlib import Path


def read_password(file: Path) -> str:
    """Returns a file's text, without the line end or byte order mark that an editor may add."""
    content = file.expanduser().read_bytes()
    # PowerShell writes a command's output as UTF-16.
    return content.decode(json.detect_encoding(content), "replace").strip("\r\n")
