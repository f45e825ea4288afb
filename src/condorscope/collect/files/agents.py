"""The agents that are calling in, and the questions that wait for them."""

import secrets
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import TypeAdapter

from condorscope.collect.freshness import clock
from condorscope.model.agent_protocol import AgentAnswer, AgentPoll, Question
from condorscope.model.causes import Cause
from condorscope.model.errors import Forbidden, NotFound, SourceError

T = TypeVar("T")
# An agent calls again at once after each answer, which comes within this time.
CALL_SECONDS = 2
_AWAY_SECONDS = 3 * CALL_SECONDS


@dataclass
class _Open:
    question: Question
    taken_by: str | None = None
    answer: AgentAnswer | None = None
    answered: threading.Event = field(default_factory=threading.Event)


class AgentRegistry:
    """Passes questions to agents, which fetch them. `schedds` are those of a caller's token."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By schedd: when, by which instance, and with what to offer.
        self._heard: dict[str, tuple[float, str, list[str]]] = {}
        self._open: dict[str, _Open] = {}

    def offers(self, schedd: str | None, what: str) -> bool:
        """Whether that schedd's agent has called lately, and offers a history or its files."""
        heard = self._heard.get(schedd or "")
        return heard is not None and clock() - heard[0] < _AWAY_SECONDS and what in heard[2]

    def any_offers(self, what: str) -> bool:
        return any(self.offers(schedd, what) for schedd in list(self._heard))

    def calling(self) -> dict[str, list[str]]:
        """What each schedd's agent offers, for those that have called lately."""
        heard = self._heard.copy().items()
        return {name: offers for name, (at, _, offers) in heard if clock() - at < _AWAY_SECONDS}

    def hear(self, schedds: Collection[str], call: AgentPoll) -> None:
        """Notes that an agent has called, and what it offers."""
        for schedd in schedds:
            self._heard[schedd] = clock(), call.instance, call.offers.get(schedd, [])

    def take(self, schedds: Collection[str], instance: str) -> dict[str, Question]:
        """Hands an agent the questions for its schedds that it has not had yet."""
        taken = {}
        with self._lock:
            for key, own in self._open.items():
                schedd = own.question.schedd
                is_current = schedd in schedds and self._heard[schedd][1] == instance
                if is_current and own.taken_by != instance:
                    own.taken_by, taken[key] = instance, own.question
        return taken

    def settle(self, schedds: Collection[str], key: str, answer: AgentAnswer) -> None:
        """Takes an agent's answer, and wakes whoever asked."""
        if (own := self._open.get(key)) and own.question.schedd in schedds:
            own.answer = answer
            own.answered.set()

    def ask(self, question: Question, kind: type[T], seconds: float) -> T:
        """Waits for an agent's answer. Raises the agent's refusal, or SourceError for silence."""
        key, own, deadline = secrets.token_hex(16), _Open(question), clock() + seconds
        with self._lock:
            self._open[key] = own
        try:
            while not own.answered.wait(0.5):
                if clock() > min(deadline, self._heard[question.schedd][0] + _AWAY_SECONDS):
                    raise SourceError(Cause.AGENT, f"for {question.schedd}")
        finally:
            with self._lock:
                del self._open[key]
        assert own.answer
        if own.answer.refusal == "failed":
            raise SourceError(Cause.AGENT, own.answer.reason)
        if own.answer.refusal:
            raise (Forbidden if own.answer.refusal == "forbidden" else NotFound)(own.answer.reason)
        try:
            return TypeAdapter(kind).validate_python(own.answer.value)
        except ValueError:
            raise SourceError(Cause.AGENT, "its answer cannot be read") from None
