"""What the account page needs worked out."""

from collections.abc import Sequence


def token_role(login: str | None, schedds: Sequence[str]) -> str:
    """Says whom a token acts as."""
    if login:
        return login
    return f"The agent of {', '.join(schedds)}" if schedds else "A reader of /metrics"
