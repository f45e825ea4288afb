import pytest

from condorscope.model.units import formatting
from condorscope.outputs.exports import csv_lines


@pytest.mark.parametrize(
    "write", [formatting.count, formatting.size, formatting.percent, formatting.duration]
)
def test_unknown_is_a_dash_and_zero_is_not(write):
    assert write(None) == formatting.DASH
    assert write(0).startswith("0")


@pytest.mark.parametrize(("ratio", "said"), [(0.001, "<1%"), (0.999, ">99%"), (1, "100%")])
def test_rounding_never_says_none_or_all(ratio, said):
    assert formatting.percent(ratio) == said


def test_a_lower_bound_that_is_too_small_to_write_is_more_than_nothing():
    bounds = [formatting.lower_bound(formatting.hours(value)) for value in (0, 0.001, 2)]
    assert bounds == ["≥ 0", "> 0", "≥ 2.00"]


def test_text_cannot_become_a_spreadsheet_formula():
    lines = csv_lines(["a", "b", "c"], [["=1+1", -1, 'x"\ny']])
    assert "".join(lines) == 'a,b,c\r\n\'=1+1,-1,"x""\ny"\r\n'


def test_a_long_list_is_cut_short_and_its_rest_counted():
    assert formatting.short_list(["a", "b"], 2) == "a, b"
    assert formatting.short_list(["a", "b", *["c"] * 1200], 2) == "a, b and 1,200 more"
