"""Finds requests whose number was probably meant in another unit than HTCondor's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from condorscope.analysis.check.planned_job import PlannedJob
from condorscope.model.units.formatting import size


class _BareNumber(NamedTuple):
    """How a command's number is read when it has no unit, and the range in which that is likely."""

    unit: str
    unit_bytes: int
    least: float
    most: float


_BARE_NUMBERS = {
    "request_memory": _BareNumber("MiB", 1 << 20, 32, 16e6),
    "request_disk": _BareNumber("KiB", 1 << 10, 50_000, 1e11),
    "gpus_minimum_memory": _BareNumber("MiB", 1 << 20, 256, 16e6),
}
_NUMBER = re.compile(r"[0-9]{1,18}(\.[0-9]*)?")


def doubtful_units(job: PlannedJob) -> Iterator[tuple[str, str, str]]:
    """Yields each command whose bare number is unlikely, with that number and a message."""
    for command, bare in _BARE_NUMBERS.items():
        value = job.expanded(command).strip()
        if not _NUMBER.fullmatch(value) or not job.is_known(value, command):
            continue
        if (number := float(value)) and not bare.least <= number <= bare.most:
            amount = f"{value} {bare.unit}" if number < 1024 else size(number * bare.unit_bytes)
            example = (
                f"{value}GB" if number < 500 else f"{value}MB" if number < bare.least else "4GB"
            )
            yield (
                command,
                value,
                (
                    f"`{command} = {value}` is {amount}, since a bare number is in {bare.unit}. "
                    f"Give the unit, as in `{command} = {example}`."
                ),
            )
