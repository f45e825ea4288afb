"""One job that a description would submit, and the lines that it comes from."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from condorscope.sources.submit.description import QueueStatement
from condorscope.sources.submit.lines import Place
from condorscope.sources.submit.queue_items import UNKNOWN_ITEM


@dataclass(frozen=True)
class PlannedJob:
    """A job's ad, as condor_submit would make it, and its description."""

    # Each attribute as it is written, by its name in lower case. Empty if the job is refused.
    ad: Mapping[str, str]
    statement: QueueStatement
    # Gives a command's value for this job, or "".
    expanded: Callable[[str], str]
    node: str | None

    def text(self, attribute: str) -> str:
        """Returns an attribute that is a string, or else ""."""
        written = self.ad.get(attribute, "")
        return written[1:-1].replace('\\"', '"') if written.startswith('"') else ""

    def place(self, *commands: str) -> Place:
        """Returns the line of the first of these commands that is set, or else the queue's."""
        places = self.statement.places
        return next((places[name] for name in commands if name in places), self.statement.place)

    def is_known(self, value: str, *commands: str) -> bool:
        """Whether the value of these commands is free of all that a program was to give."""
        if UNKNOWN_ITEM in value:
            return False
        if not self.statement.unread:
            return True
        written = self.statement.commands.items()
        return not any("$" in raw for name, raw in written if name.lower() in commands)

    def place_of_message(self, message: str) -> Place:
        """Finds the line that one of HTCondor's messages is about, by the name or value in it."""
        words = {word.replace("_", "") for word in re.findall(r"\w+", message.lower())}
        own = [name for name in self.statement.commands if name.lower() in self.statement.places]
        named = {n for n in own if n.lower().removeprefix("my.").replace("_", "") in words}
        quoted = {n for n in own if len(value := self.expanded(n)) > 1 and value in message}
        best = sorted((named & quoted) or named or quoted, key=lambda name: (-len(name), name))
        return self.place(*map(str.lower, best))
