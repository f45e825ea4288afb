"""The ready questions with which the Explore page opens."""

from typing import NamedTuple
from urllib.parse import urlencode


class ReadyQuestion(NamedTuple):
    """A question, a sentence on how it is answered, and the title and address of each answer."""

    text: str
    how: str
    answers: dict[str, str]


def explore(**parameters: str | list[str]) -> str:
    return f"/explore?{urlencode(parameters, doseq=True)}"


def _waits(**grouping: str | list[str]) -> str:
    measures = "median(waited_seconds), p90(waited_seconds), jobs"
    return explore(measure=measures, role="work", dated_by="submitted_at", since="90d", **grouping)


READY_QUESTIONS = (
    ReadyQuestion(
        "How long do jobs wait?",
        "From submission to the first start. A job that still waits counts with its wait so far.",
        {
            "By shape": _waits(by=["requested_cores", "memory_requested_bytes", "requested_gpus"]),
            "By user": _waits(by="owner"),
            "By week": _waits(per="week"),
        },
    ),
    ReadyQuestion(
        "How much goes into file transfer, and which transfers fail?",
        "The data and the time by user, site and protocol, from the jobs' ads.",
        {"Show transfers": "/explore/transfers"},
    ),
    ReadyQuestion(
        "Which versions run where?",
        "HTCondor, the OS and the GPU driver, and the machines that differ from their peers.",
        {"Show versions": "/explore/versions"},
    ),
    ReadyQuestion(
        "Is the same work slower on some machines?",
        "Jobs of one submission are compared, and a machine must be slower in many submissions.",
        {"Compare machines": "/explore/slow-machines"},
    ),
    ReadyQuestion(
        "What would shorten the waits most?",
        "Cores, memory or GPUs: what the jobs lack that wait only for room, and what lies free.",
        {"Show shortages": "/explore/shortages"},
    ),
)
