"""What the account page needs worked out."""

from collections.abc import Sequence


def token_role(login: str | None, schedds: Sequence[str]) -> str:
    """Says whom a token acts as."""
    if login:
        return login
    return f"The agent of {', '.join(schedds)}" if schedds else "A reader of /metrics"


EVENT_WORDS = {
    "ends": "a workflow ends",
    "fails": "one fails",
    "sticks": "one is stuck",
    "held": "jobs are held",
}


def events_in_words(events: list[str]) -> str:
    return ", ".join(events).capitalize()
