import pytest

from condorscope.web.common_view import Paging, bar_segments, first_few, paging, ratio


def test_a_bar_skips_what_is_unknown_and_never_passes_its_end():
    parts = [("running", 30), ("idle", None), ("held", 30)]
    assert list(bar_segments(parts, 40)) == [("running", 0, 75), ("held", 75, 25)]
    assert list(bar_segments(parts, None)) == []


def test_a_ratio_of_something_unknown_is_not_zero():
    assert [ratio(0, 4), ratio(None, 4), ratio(1, None), ratio(1, 0)] == [0, None, None, None]


def test_what_is_left_out_of_a_list_is_counted():
    assert [first_few("abc", most) for most in (2, 5, None)] == [
        (["a", "b"], 1),
        (["a", "b", "c"], 0),
        (["a", "b", "c"], 0),
    ]


@pytest.mark.parametrize(
    ("offset", "shown", "found", "deepest", "expected"),
    [
        (0, 50, 50, None, None),
        (0, 50, 120, None, Paging(1, 50, None, 50)),
        (50, 50, 120, None, Paging(51, 100, None, 100)),
        (100, 20, 120, None, Paging(101, 120, 50, None)),
        (100, 50, 900, 100, Paging(101, 150, 50, None)),
    ],
)
def test_paging_by_fifty(offset, shown, found, deepest, expected):
    assert paging(offset, shown, found, 50, deepest) == expected
