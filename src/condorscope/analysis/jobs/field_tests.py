"""Tests of a job's own fields, as in `wall_seconds >= 3600`, by which a group finds its jobs."""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from condorscope.model.errors import UsageError
from condorscope.model.jobs.job import JOB_SCHEMA

Bounds = tuple[float | None, float | None]
_TEST = re.compile(r"\s*(\w+)\s*(==|>=|<=|>|<)(.*)", re.DOTALL)
_TYPES = {pa.string(): (str,), pa.bool_(): (bool,), pa.int64(): (int,), pa.float64(): (int, float)}


def field_test(name: str, sign: str, value: object) -> str:
    return f"{name} {sign} {json.dumps(value, ensure_ascii=False)}"


def _parsed(written: str) -> tuple[str, str, object]:
    if (test := _TEST.fullmatch(written)) and test[1] in JOB_SCHEMA.names:
        name, sign, types = test[1], test[2], _TYPES[JOB_SCHEMA.field(test[1]).type]
        with suppress(ValueError, RecursionError):
            is_word = str in types and re.fullmatch(r"(?!null$)[\w.@-]+", test[3].strip())
            value: Any = test[3].strip() if is_word else json.loads(test[3])
            is_number = type(value) in (int, float) and abs(value) < 2**63 and math.isfinite(value)
            if sign != "==" and is_number and int in types:
                return name, sign, value
            fits = type(value) in types and (is_number or int not in types)
            if sign == "==" and (value is None or fits):
                # Encoding fails on half of a surrogate pair, which no store could take.
                return name, sign, value.encode().decode() if isinstance(value, str) else value
    raise UsageError(
        f"`where` cannot be {written[:100]!r}. Write a job's field, then ==, <, <=, > or >=, then "
        'a value of its type, as in `wall_seconds > 3600`, `site == "A"` or `site == null`.'
    )


def parse_field_tests(tests: Iterable[str]) -> tuple[list[tuple[str, object]], dict[str, Bounds]]:
    """Returns the values that fields must have, and the bounds within which fields must lie."""
    equal, within = [], dict[str, Bounds]()
    for name, sign, value in map(_parsed, tests):
        if sign == "==":
            equal.append((name, value))
            continue
        assert isinstance(value, int | float)
        low, end = within.get(name, (None, None))
        # Over a number is from the next one on.
        value = math.nextafter(value, math.inf) if sign in (">", "<=") else value
        if sign in (">", ">="):
            within[name] = value if low is None else max(low, value), end
        else:
            within[name] = low, value if end is None else min(end, value)
    return equal, within
