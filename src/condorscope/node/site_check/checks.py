"""The result of one check."""

from dataclasses import dataclass
from enum import StrEnum


class CheckStatus(StrEnum):
    """How a check came out. One that could not be made is skipped, and does not pass."""

    PASS = "pass"
    FAIL = "fail"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Check:
    """One check's outcome, what was found, and the fix unless it passed."""

    name: str
    status: CheckStatus
    detail: str
    fix: str | None = None


def passed(name: str, detail: str) -> Check:
    return Check(name, CheckStatus.PASS, detail)


def failed(name: str, detail: str, fix: str) -> Check:
    return Check(name, CheckStatus.FAIL, detail, fix)


def skipped(name: str, detail: str, fix: str) -> Check:
    return Check(name, CheckStatus.SKIPPED, detail, fix)
