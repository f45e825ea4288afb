"""What a stored hold says of its cause, as `why` would explain it."""

import re
from functools import lru_cache
from typing import NamedTuple

from condorscope.analysis.why.holds import explain_hold
from condorscope.model.ads.ad import PlainAd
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
    said = (message or "").lower()
    if reason in _OUT_OF_RESOURCES:
        is_over = re.search("exceed|gone over|more than", said)
        exceeded = next((name for name in _SUBCODES if is_over and name in said), None)
        return _explained(reason, _SUBCODES.get(exceeded or "", 0), exceeded)
    errno = _ERRNO.search(said)
    return _explained(reason, int(errno[1]) if errno else 0, None)


@lru_cache(maxsize=1024)
def _explained(reason: str | None, subcode: int, exceeded: str | None) -> HoldCause:
    ad = PlainAd({"HoldReasonCode": _CODES.get(reason or "", 0), "HoldReasonSubCode": subcode})
    found = explain_hold(ad)
    return HoldCause(found.side, found.summary.replace("It is held", "Each was held"), exceeded)
