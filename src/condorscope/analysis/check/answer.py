"""The types of the answer to whether a submit file or a DAG would run."""

from dataclasses import dataclass, field

from condorscope.analysis.why.answer import Verdict, WhyAnswer


@dataclass(frozen=True)
class SubmitProblem:
    """Something in a submit file or a DAG that is wrong, or that could not be checked."""

    file: str
    # Null if it is about the file as a whole.
    line: int | None
    message: str
    # Such as missing_input or doubtful_unit.
    kind: str
    # The first DAG node that has it.
    node: str | None = None


@dataclass(frozen=True)
class JobProspect:
    """Whether a set of jobs with the same requests would match, and how many could run at once."""

    # The first of them, as `node NAME`, `item VALUE` or `line NUMBER`.
    first: str
    # Null if a program gives the items.
    jobs: int | None
    cores: float | None
    memory_bytes: float | None
    disk_bytes: float | None
    gpus: float | None
    verdict: Verdict
    cause: str
    summary: str
    never_runs: bool = False
    # How many such jobs there is room for: now, within every limit but with no other job
    # waiting, and in the slots if they were empty. Either can be more than `jobs`.
    room_now: int | None = None
    room_when_empty: int | None = None


@dataclass(frozen=True, kw_only=True)
class CheckAnswer(WhyAnswer):
    """The problems of a submit file or a DAG, and the prospects of its worst-placed job."""

    file: str
    problems: list[SubmitProblem]
    # The parts that could not be checked, and what is odd but may be meant.
    notes: list[SubmitProblem]
    # How many jobs it submits, and how many nodes a DAG has. Null if that is unknown.
    jobs: int | None
    nodes: int | None
    # True if one of its jobs could never run in the pool as that is now.
    never_runs: bool = False
    # How many of its jobs could run at once. Null unless it is a submit file of like jobs.
    at_once: int | None = None
    prospects: list[JobProspect] = field(default_factory=list)

    @property
    def is_sound(self) -> bool:
        return not (self.problems or self.never_runs)
