"""Reads a rescue file, or a save file, which has the same form."""

import re
from dataclasses import dataclass, field
from typing import BinaryIO

from condorscope.sources.files.decoding import clean_text


@dataclass(frozen=True)
class Rescue:
    """The nodes that a rescue file or a save file lists as done or failed."""

    # A run that starts from it skips these, even one that failed and has only weak children.
    done: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    # How many each node has left, where DAGMan is set not to reset them.
    retries: dict[str, int] = field(default_factory=dict)


def read_rescue(file: BinaryIO) -> Rescue:
    text = clean_text(file)
    failed = re.search(r"^#\s+(\S*)<ENDLIST>", text, re.MULTILINE)
    retries = re.findall(r"^RETRY\s+(\S+)\s+(\d{1,9})", text, re.MULTILINE | re.IGNORECASE)
    return Rescue(
        set(re.findall(r"^DONE\s+(\S+)", text, re.MULTILINE | re.IGNORECASE)),
        set(failed[1].split(",")) - {""} if failed else set(),
        {name: int(count) for name, count in retries},
    )
