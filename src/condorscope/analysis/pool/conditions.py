"""What the overview lists as needing attention. The rules in `problems` find it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A rule that holds now, described in words."""

    # The rule's name in snake case and without HTCondor, such as `schedd_down`.
    condition: str
    summary: str
    # The pool, daemon, machine or feed. Null where there are several.
    subject: str | None = None
    # The rule's own name, and the page that shows more.
    rule: str = ""
    link: str = "/"
