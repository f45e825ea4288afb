"""Saved `condor_q` and `condor_status` output, `-long` or `-json`."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import classad2

from condorscope.sources.expressions import BoundAd
from condorscope.sources.files.decoding import DamagedFile, Problem, clean_chunks

_ASSIGNMENT = re.compile(r"\s*([A-Za-z_][\w.]*)\s*=\s*(\S.*)")


def read_dump(path: Path) -> Iterator[BoundAd | Problem]:
    parts: list[bytes] = []
    damage = None
    with path.open("rb") as stream:
        try:
            parts.extend(clean_chunks(stream))
        except DamagedFile as error:
            damage = str(error)
    content = b"".join(parts).decode()
    reader = _json_ads if content.lstrip()[:1] in ("[", "{") else _long_ads
    yield from reader(str(path), content)
    if damage:
        yield Problem(str(path), content.count("\n") + 1, damage)


@lru_cache(maxsize=65536)
def _parses(line: str) -> bool:
    try:
        return len(classad2.parseOne(line, classad2.ParserType.Old)) == 1
    except (classad2.ClassAdException, ValueError):
        return False


def _long_ads(file: str, content: str) -> Iterator[BoundAd | Problem]:
    lines: list[str] = []
    broken = False
    for number, line in enumerate([*content.split("\n"), ""], 1):
        line = line.strip()
        if not line or line.startswith(("--", "***")):
            if lines and not broken:
                yield BoundAd(classad2.parseOne("\n".join(lines), classad2.ParserType.Old))
            lines, broken = [], False
        elif _ASSIGNMENT.match(line) and _parses(line):
            lines.append(line)
        elif not broken and not line.startswith("#"):
            broken = True
            yield Problem(file, number, "not a `Name = value` line; this ad is left out")


def _json_ads(file: str, content: str) -> Iterator[BoundAd | Problem]:
    decoder, position = json.JSONDecoder(), 0
    while (position := content.find("{", position)) >= 0:
        try:
            _, end = decoder.raw_decode(content, position)
        except json.JSONDecodeError as error:
            yield Problem(file, error.lineno, f"broken JSON ({error.msg}); this ad is left out")
            end = content.find("\n{", position)
            if end < 0:
                return
        else:
            yield BoundAd(classad2.parseOne(content[position:end], classad2.ParserType.JSON))
        position = end
