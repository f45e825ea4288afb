"""Finds misspelt commands, which HTCondor takes for macros and so ignores."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from condorscope.sources.submit.command_names import COMMAND_NAMES

_LIKENESS = 0.8
_RESOURCES = ("cpus", "memory", "disk", "gpus")
# What people write for a resource that HTCondor knows by another name.
_OTHER_WORDS = {
    **dict.fromkeys(("cpu", "core", "cores", "ncpus", "threads"), "cpus"),
    **dict.fromkeys(("mem", "ram"), "memory"),
    **dict.fromkeys(("disc", "disks", "disk_space", "diskspace"), "disk"),
    "gpu": "gpus",
}


def _resource_meant(word: str) -> str | None:
    for resource in _RESOURCES:
        # Short names are not compared by likeness, since a pool can well have `tpus`.
        is_like = len(resource) > 4 and SequenceMatcher(None, word, resource).ratio() >= _LIKENESS
        if is_like or sorted(word) == sorted(resource):
            return resource
    return _OTHER_WORDS.get(word)


@lru_cache(maxsize=4096)
def request_meant(name: str) -> str | None:
    """Corrects `request_memroy`, which HTCondor takes for a request of a custom resource."""
    word = name.removeprefix("request_")
    resource = _resource_meant(word) if word != name and word not in _RESOURCES else None
    return f"request_{resource}" if resource else None


@lru_cache(maxsize=4096)
def command_meant(name: str) -> str | None:
    """Returns the command that an unused name, in lower case, is probably meant to be."""
    if name in _RESOURCES or name in _OTHER_WORDS:
        return f"request_{_OTHER_WORDS.get(name, name)}"
    same_letters = (known for known in sorted(COMMAND_NAMES) if sorted(known) == sorted(name))
    close = get_close_matches(name, COMMAND_NAMES, 1, _LIKENESS)
    return next(iter(close), None) or next(same_letters, None)


def macros_named(texts: Collection[str]) -> set[str]:
    """Returns the names that these lines refer to, also those in a branch that is not taken."""
    pattern = re.compile(r"\$\w*\(\s*([\w.]+)|\bdefined\s+([\w.]+)", re.IGNORECASE)
    return {(one or other).lower() for text in texts for one, other in pattern.findall(text)}
