"""What a stored hold says of its cause, as `why` would explain it."""

import re
from functools import lru_cache
from typing import NamedTuple

from condorscope.analysis.why.holds import explain_hold
from condorscope.model.ads.ad import KIB, MIB, PlainAd
from condorscope.model.vocabulary import HOLD_REASONS

_CODES = {name: code for code, name in HOLD_REASONS.items()}
_ERRNO = re.compile(r"\berrno[ =:]+([0-9]{1,3})\b")
_OUT_OF_RESOURCES = ("job_out_of_resources", "startd_held_job")
_SUBCODES = {"memory": 102, "disk": 104}


class HoldCause(NamedTuple):
    """Whose side a hold is on, and a sentence that says why."""

    side: str | None
    sentence: str
    # memory or disk, if the job used more of that than it asked for.
    exceeded: str | None


@lru_cache(maxsize=4096)
def hold_cause(reason: str | None, message: str | None) -> HoldCause:
    """Explains a hold from the name of its code and its text.

    A stored job has no HoldReasonSubCode, but the text repeats what that says.
    """
    return _explained(reason, *_subcode(reason, message))


def hold_fix(reason: str | None, message: str | None, known_bytes: float | None) -> str:
    """What to do about a hold. `known_bytes` is the most that a job had or used of what ran out."""
    subcode, exceeded = _subcode(reason, message)
    ad: dict[str, object] = {"HoldReasonCode": _CODES.get(reason or "", 0), "HoldReason": message}
    if exceeded and known_bytes:
        ad |= {"RequestMemory": known_bytes / MIB, "RequestDisk": known_bytes / KIB}
    return explain_hold(PlainAd(ad | {"HoldReasonSubCode": subcode})).suggestions[0]


def _subcode(reason: str | None, message: str | None) -> tuple[int, str | None]:
    """The subcode that a hold's text stands for, and the resource that ran out, if one did."""
    said = (message or "").lower()
    if reason in _OUT_OF_RESOURCES:
        is_over = re.search("exceed|gone over|more than", said)
        exceeded = next((name for name in _SUBCODES if is_over and name in said), None)
        return _SUBCODES.get(exceeded or "", 0), exceeded
    errno = _ERRNO.search(said)
    return int(errno[1]) if errno else 0, None


@lru_cache(maxsize=1024)
def _explained(reason: str | None, subcode: int, exceeded: str | None) -> HoldCause:
    ad = PlainAd({"HoldReasonCode": _CODES.get(reason or "", 0), "HoldReasonSubCode": subcode})
    found = explain_hold(ad)
    return HoldCause(found.side, found.summary.replace("It is held", "Each was held"), exceeded)
