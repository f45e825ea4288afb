import pytest

from condorscope.model.errors import UsageError
from condorscope.model.units.times import parse_range, parse_time


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("7d", 10**6 - 7 * 86400),
        ("1.5h", 10**6 - 5400),
        ("1970-01-02", 86400),
        ("1970-02", 31 * 86400),
        ("1970-01-02T03:00+02:00", 86400 + 3600),
        ("1970-01-01 00:01:00 UTC", 60),
    ],
)
def test_a_time(written, seconds):
    assert parse_time(written, now=10**6) == seconds


@pytest.mark.parametrize("bounds", [("01/02/2026", None), ("7", None), ("1d", "2d")])
def test_an_unclear_time_or_an_empty_range_is_refused(bounds):
    with pytest.raises(UsageError):
        parse_range(*bounds, now=10**6)
