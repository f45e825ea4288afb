"""A hold in plain words: what happened, whose side it is on, and what to change."""

import os
import re
from typing import NamedTuple

from condorscope.analysis.jobs.sizing import request_line, size_after_limit
from condorscope.analysis.why.answer import Diagnosis, Verdict
from condorscope.model.ads.ad import KIB, MIB, Ad, number, text
from condorscope.model.vocabulary import HOLD_REASONS, UNKNOWN

USER, INFRASTRUCTURE, EITHER, NOBODY = "user", "infrastructure", "either", "nobody"


class HoldExplanation(NamedTuple):
    """What a hold code means, whose side it is on, and how to fix it."""

    side: str
    what: str
    fix: str


_ADMIN = "Tell the pool's admin, with the reason as HTCondor gave it."
_PATH = "Check that the path exists, and that you may use it."
_HOLDS: dict[tuple[int, ...], HoldExplanation] = {
    (1,): HoldExplanation(
        NOBODY, "someone ran condor_hold on it", "Check that the hold has served its purpose."
    ),
    (15,): HoldExplanation(
        NOBODY, "it was submitted on hold", "Check that the hold has served its purpose."
    ),
    (16,): HoldExplanation(
        NOBODY, "its input files are being spooled", "Wait: it releases itself."
    ),
    (3,): HoldExplanation(
        USER,
        "its own periodic_hold or on_exit_hold came true",
        "Mend what that expression tests, or it will be held again.",
    ),
    (4,): HoldExplanation(
        USER, "its credential is damaged or has expired", "Renew the credential."
    ),
    (5,): HoldExplanation(
        USER,
        "one of its policy expressions is undefined",
        "Correct the attribute names in that expression.",
    ),
    (14,): HoldExplanation(USER, "its working folder cannot be entered", _PATH),
    (22,): HoldExplanation(USER, "its event log cannot be written", _PATH),
    (25,): HoldExplanation(
        USER, "its cron settings are not valid", "Correct the cron_ lines, and submit it again."
    ),
    (32,): HoldExplanation(
        USER, "its input is larger than may be transferred", "Send less, or fetch it from a URL."
    ),
    (33,): HoldExplanation(
        USER,
        "its output is larger than may be transferred",
        "List only what you need in transfer_output_files.",
    ),
    (34,): HoldExplanation(
        USER, "it used more than it asked for", "Raise the request that the reason names."
    ),
    (35,): HoldExplanation(
        USER, "its container image is not valid", "Check the image's name, tag and architecture."
    ),
    (46, 47): HoldExplanation(
        USER,
        "it ran for longer than it was allowed",
        "Raise allowed_job_duration or allowed_execute_duration, or split the work.",
    ),
    (6,): HoldExplanation(
        EITHER,
        "its program could not be started",
        "Check that the executable is there, may be run, suits the machine, and has "
        "Unix line ends.",
    ),
    (7, 9): HoldExplanation(EITHER, "its output file could not be opened", _PATH),
    (8, 10): HoldExplanation(EITHER, "its input file could not be opened", _PATH),
    (12,): HoldExplanation(
        EITHER,
        "its output could not be transferred",
        "Check that it writes every file in transfer_output_files, and that the destination "
        "exists and has room.",
    ),
    (13,): HoldExplanation(
        EITHER,
        "its input could not be transferred",
        "Check the executable, and each path and URL in transfer_input_files.",
    ),
    (20,): HoldExplanation(
        EITHER,
        "it missed its deferred start",
        "Set a later deferral_time, or a wider deferral_window.",
    ),
    (21,): HoldExplanation(
        EITHER, "the machine's policy stopped it", "Keep it within the limit that the reason names."
    ),
    (26,): HoldExplanation(
        EITHER,
        "the access point's policy held it",
        "Keep it within the limit that the reason names.",
    ),
    (36,): HoldExplanation(
        EITHER,
        "its checkpoint could not be saved",
        "Check transfer_checkpoint_files, and the room at the destination.",
    ),
    tuple(range(37, 43)): HoldExplanation(
        EITHER, "the cloud service refused it", "Check its EC2 settings and keys."
    ),
    (43, 44): HoldExplanation(EITHER, "its PreCmd or PostCmd failed", "Run that script by hand."),
    (45,): HoldExplanation(
        EITHER,
        "its container could not be started on the machine",
        "Try the image with `apptainer exec`. If that works, tell the admin.",
    ),
    (11, 17, 18): HoldExplanation(
        INFRASTRUCTURE,
        "the access point and the machine lost track of each other",
        "Nothing needs to change. If it happens again, tell the admin.",
    ),
    (19, 48): HoldExplanation(INFRASTRUCTURE, "a hook that prepares jobs failed", _ADMIN),
    (49,): HoldExplanation(
        USER,
        "it asks for a Unix group that your account is not in on that machine",
        "Name one of your own groups in primary_unix_group, or leave that line out.",
    ),
    (23,): HoldExplanation(INFRASTRUCTURE, "the machine could not use your account", _ADMIN),
    (24,): HoldExplanation(
        INFRASTRUCTURE, "the access point has no shadow that can run it", _ADMIN
    ),
    (27,): HoldExplanation(INFRASTRUCTURE, "the access point's policy is undefined for it", _ADMIN),
}
_BY_CODE = {code: hold for codes, hold in _HOLDS.items() for code in codes}
_UNSPECIFIED = HoldExplanation(
    EITHER, "of something that HTCondor has no code for", "Read the reason that it gave."
)
_WITH_ERRNO = {*range(6, 11), 12, 13, 14}
_ERRNO_SIDES = {
    2: USER,
    8: USER,
    13: USER,
    20: USER,
    21: USER,
    122: USER,
    5: INFRASTRUCTURE,
    116: INFRASTRUCTURE,
}
# By subcode: the resource, the attribute and its unit, and where the ad gives its use.
_OUT_OF = {
    102: ("memory", "RequestMemory", MIB, "MemoryUsage"),
    104: ("disk", "RequestDisk", KIB, "DiskUsage"),
}
_BY_USER = re.compile(r"(.*?) ?\(by user ([^()]+)\)", re.DOTALL)
# What the tool and the bindings write when they are given no reason.
_NO_REASON = re.compile(r"via condor_hold|Python-initiated action\.?|")
_SIDES = {
    USER: "That is on the job's side.",
    INFRASTRUCTURE: "That is on the pool's side.",
    EITHER: "That can be on the job's side or the pool's: if like jobs run, suspect the machine.",
    NOBODY: "Nothing has gone wrong.",
}


def _held_by_hand(job: Ad, reason: str) -> Diagnosis | None:
    """Explains a condor_hold that came with a reason, or from someone other than the owner."""
    said, who = reason, None
    if found := _BY_USER.fullmatch(reason):
        said, who = found[1], found[2].partition("@")[0]
    is_own = who == text(job, "Owner")
    said = "" if _NO_REASON.fullmatch(said) else said.rstrip(". ")
    if not said and (is_own or not who):
        return None
    who = who or "someone"
    if is_own:
        fix = "If that reason no longer holds, nothing else needs to change."
    elif said:
        fix = f"Deal with that reason, and ask {who} before you release it."
    else:
        fix = f"Ask {who} why, before you release it."
    return Diagnosis(
        Verdict.HELD,
        HOLD_REASONS[1],
        f"It is held because {who} ran condor_hold on it"
        + (f", with the reason: {said}." if said else ", and gave no reason."),
        suggestions=[fix],
        evidence=[f"HTCondor says: {reason}"],
        side=NOBODY if is_own else EITHER,
    )


def explain_hold(job: Ad) -> Diagnosis:
    """Explains a held job from its hold code and subcode."""
    code, subcode = (int(number(job, f"HoldReason{part}") or 0) for part in ("Code", "SubCode"))
    side, what, fix = _BY_CODE.get(code, _UNSPECIFIED)
    reason, edits = text(job, "HoldReason"), {}
    if code == 1 and (by_hand := _held_by_hand(job, reason or "")):
        return by_hand
    if code in _WITH_ERRNO and 0 < subcode < 134:
        what += f" ({os.strerror(subcode).lower()})"
        side = _ERRNO_SIDES.get(subcode, side)
    if code == 34 and subcode not in _OUT_OF and "memory" in (reason or ""):
        subcode = 102
    # A machine's own policy uses these subcodes too, as the HOLD_IF_..._EXCEEDED templates do.
    if code in (21, 34) and subcode in _OUT_OF:
        resource, attribute, unit, usage = _OUT_OF[subcode]
        side, what = USER, f"it used more {resource} than it asked for"
        # It was stopped at its limit, so its true need is higher than any reading.
        sizes = (attribute, usage, f"{resource.title()}Provisioned")
        if known := max(number(job, name) or 0 for name in sizes):
            better = size_after_limit(known * unit)
            edits = {attribute: int(better / unit)}
            fix = f"Ask for more, such as `{request_line(resource + '_bytes', better)}`."
    return Diagnosis(
        Verdict.HELD,
        HOLD_REASONS.get(code, UNKNOWN),
        f"It is held because {what}.",
        suggestions=[fix],
        edits=edits,
        evidence=[*([f"HTCondor says: {reason}"] if reason else []), _SIDES[side]],
        side=side,
    )
