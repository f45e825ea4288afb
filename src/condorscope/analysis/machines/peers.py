"""Which machines differ from most of their peers."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class Outlier(NamedTuple):
    """A machine with its value, the usual one, and how many of all the peers have that."""

    machine: str
    value: str
    usual: str
    usual_machines: int
    peers: int


def outliers(values: Mapping[str, str], least_share: float) -> Iterator[Outlier]:
    """Yields the machines that lack the usual value. One is usual if this share of them has it."""
    for usual, machines in Counter(values.values()).most_common(1):
        if machines >= least_share * len(values):
            for name, value in values.items():
                if value != usual:
                    yield Outlier(name, value, usual, machines, len(values))
