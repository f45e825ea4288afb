"""A tour of a pool, which its overview offers to a newcomer."""

from typing import NamedTuple


class TourStop(NamedTuple):
    """Something worth a look, with the page and the command that show it."""

    title: str
    text: str
    link: str
    command: str
