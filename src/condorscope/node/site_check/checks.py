"""The result of one check."""

from dataclasses import dataclass
from enum import StrEnum


class CheckStatus(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Check:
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
