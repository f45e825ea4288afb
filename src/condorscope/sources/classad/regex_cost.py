"""Tells a regular expression that can take for ever, before a schedd is asked to run it."""

import re
from collections.abc import Iterator

from condorscope.model.ads.ad import PlainAd
from condorscope.sources.classad.expressions import evaluate

# Of PCRE's own count, on a text of this length. `.*a.*b.*c` takes some thousands.
MOST_STEPS, _LENGTH = 300_000, 60
_OF_CLASSES = "a0A /._-"
_MOST_UNITS = 24


def _hard_texts(pattern: str) -> Iterator[str]:
    """Yields texts that invite backtracking: repeats of a part of the pattern, then a mismatch."""
    plain = re.sub(r"\\[A-Za-z]|\{[0-9,]*\}|\(\?\W", "(", pattern).replace("\\", "")
    words = re.findall(r"[^][()|*+?^$]+", plain)
    units = list(dict.fromkeys([*_OF_CLASSES, *words, *"".join(words)]))[:_MOST_UNITS]
    starts = dict.fromkeys("".join(words[:count]) for count in range(4))
    return (f"{start}{unit * _LENGTH}\n\x01" for start in starts for unit in units)


def is_costly(pattern: object, flags: object = "") -> bool:
    """Tells whether a pattern passes PCRE's step limit."""
    if not isinstance(pattern, str) or not re.search(r"[*+{?|]", pattern):
        return False
    # It matches any text, if only by its empty branch, unless it passes the limit first.
    limited = f"(*LIMIT_MATCH={MOST_STEPS})(*NO_START_OPT)^(?:(?:{pattern})|)"

    def runs_on(text: str) -> bool:
        return evaluate("regexp(P, T, F)", PlainAd({"P": limited, "T": text, "F": flags})) is True

    # One that does not compile is left to the library, which makes it an error.
    return runs_on("") and not all(map(runs_on, _hard_texts(pattern)))
