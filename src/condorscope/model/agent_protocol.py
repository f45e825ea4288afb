"""What a server asks of an agent, and what it answers. Neither can make the other run code."""

from dataclasses import dataclass, field
from typing import Any, Literal

from condorscope.model.history import Cursor, HistoryKind

# Beside the kinds of history, what an agent can offer for a schedd.
FILES = "files"


@dataclass(frozen=True)
class HistoryQuestion:
    """Asks an agent for the history records that follow a cursor."""

    schedd: str
    history: HistoryKind
    cursor: Cursor
    with_environment: bool
    kind: Literal["history"] = "history"


@dataclass(frozen=True)
class HistoryStretch:
    """An agent's answer to a `HistoryQuestion`: some whole records, and where they end."""

    # In the long format.
    ads: str
    problems: list[str]
    banner: str | None
    offset: int
    # False if what the cursor last read is in no file any more.
    continues: bool
    more: bool


@dataclass(frozen=True)
class LogQuestion:
    """Asks an agent for a page of a job's log, or to search the log for `find`."""

    schedd: str
    owner: str
    path: str
    end: int | None
    find: str | None
    kind: Literal["log"] = "log"


@dataclass(frozen=True)
class DagQuestion:
    """Asks an agent to read a DAG's run from its files."""

    schedd: str
    owner: str
    path: str
    folder: str
    cluster_id: int | None
    kind: Literal["dag"] = "dag"


@dataclass(frozen=True)
class PackedRun:
    """An agent's answer to a `DagQuestion`: the run, packed as the store keeps it."""

    # In base 64.
    run: str
    is_over: bool
    post_results: dict[int, int]


Question = HistoryQuestion | LogQuestion | DagQuestion


@dataclass(frozen=True)
class AgentPoll:
    """An agent's request for work, with what it can read for each schedd."""

    # New at each start, so that what an earlier one took is asked again.
    instance: str
    # By schedd.
    offers: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class AgentTasks:
    """The server's answer to a poll: the questions, each under the key to answer it by."""

    # Those that its token names.
    schedds: list[str]
    questions: dict[str, Question]


@dataclass(frozen=True)
class AgentAnswer:
    """The answer to one question, or the kind of refusal and its reason."""

    value: Any = None
    refusal: Literal["forbidden", "not_found", "failed"] | None = None
    reason: str = ""
