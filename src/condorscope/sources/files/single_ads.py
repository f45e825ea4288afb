"""Reads many files of one ad each, as PER_JOB_HISTORY_DIR has them, together."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from condorscope.sources.classad.literals import NAME
from condorscope.sources.files.decoding import is_clean
from condorscope.sources.files.long_format import AdBlock, parse_long

_LARGEST = 1 << 17
_FIRST_LINE = re.compile(rf"{NAME} = ".encode())


def plain_content(path: Path) -> bytes | None:
    """Returns a small file that begins as one ad in the long format does. Any other gives None."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            content = os.read(descriptor, _LARGEST)
        finally:
            os.close(descriptor)
        is_whole = len(content) < _LARGEST and content.endswith(b"\n")
        if is_whole and _FIRST_LINE.match(content) and b"***" not in content and is_clean(content):
            return content
    return None


def parse_together(files: Sequence[tuple[Path, bytes]]) -> Iterator[AdBlock | Path]:
    """Yields the ads in blocks, and the path of each file that is not just one sound ad."""
    block, problems = parse_long(b"\n".join(content for _, content in files), is_last=False)
    # Each file begins an ad, so with no problem and no more ads than files, each has one.
    if not problems and len(block.ads) == len(files):
        yield replace(block, lines=np.ones(len(files), np.int32), files=[str(p) for p, _ in files])
    elif len(files) <= 2:
        yield from (path for path, _ in files)
    else:
        yield from parse_together(files[: len(files) // 2])
        yield from parse_together(files[len(files) // 2 :])
