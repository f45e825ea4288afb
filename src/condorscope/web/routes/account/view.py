"""What the account page needs worked out."""

from collections.abc import Sequence


def token_role(login: str | None, schedds: Sequence[str]) -> str:
    """Says whom a token acts as."""
    if login:
        return login
    return f"The agent of {', '.join(schedds)}" if schedds else "A reader of /metrics"


def workflow_title(key: str) -> str:
    """Names a workflow by its id alone, since its jobs may no longer be stored."""
    kind, _, rest = key.partition(":")
    if kind == "batch":
        return rest.partition(":")[2]
    return {"dag": f"DAG {rest}", "cluster": f"Cluster {rest}", "run": "condor_run"}.get(kind, key)


EVENT_WORDS = {
    "ends": "a workflow ends",
    "fails": "one fails",
    "sticks": "one is stuck",
    "held": "jobs are held",
}


def events_in_words(events: list[str]) -> str:
    """Lists the events of a subscription as the form that chooses them does."""
    first, *others = (EVENT_WORDS[event] for event in events)
    return ", ".join([first.replace("one ", "a workflow "), *others]).capitalize()
