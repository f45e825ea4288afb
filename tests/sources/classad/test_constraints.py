import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorscope.sources.classad.constraints import BadConstraint, parse_constraint, parse_typed
from tests.support.ads import Expr, texts
from tests.support.expressions import ADS, EXPRESSIONS, htcondor_gives, typed


def values(written, *ads, **options):
    return parse_typed(written, **options).evaluate(texts(*ads)).to_json()


@settings(max_examples=1000)
@given(EXPRESSIONS, st.lists(ADS, min_size=1, max_size=6))
def test_each_value_is_that_of_htcondors_library(expression, ads):
    expected = [htcondor_gives(expression, ad) for ad in ads]
    assert typed(values(expression, *ads)) == typed(expected)


@given(st.text("aB1 .\"\\(){}[],=!&|<?:;'/*-\n\0é", max_size=14))
def test_any_text_is_evaluated_or_refused_at_a_place_in_it(written):
    try:
        size, place = len(values(written, {"a": 1})), 0
    except BadConstraint as refusal:
        size, place = 1, refusal.position
    assert size == 1
    assert 0 <= place <= len(written)


def test_the_present_time_is_one_moment_for_all_ads():
    before = int(time.time())
    first, second = values("time() + CurrentTime - TIME( ) + A", {"A": 0}, {"A": 5})
    assert before <= first == second - 5 <= time.time()


def test_each_ad_draws_its_own_random_number():
    ads = [{"Dice": Expr("random(1000000)")}] * 20
    assert len(set(values("random(1000000)", *ads))) > 15
    assert len(set(values("Dice", *ads))) > 15


@pytest.mark.parametrize("pattern", [r"\bx\d", r"\\bx\\d", r"^C:.temp"])
def test_a_backslash_may_be_written_once_or_twice(pattern):
    assert values(f'regexp("{pattern}", Cmd)', {"Cmd": r"C:\temp x5"}, {"Cmd": "ax5"}) == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    "way", ['MY["Env" + ""]', 'MY[strcat("En", "v")]', "Alias", "string(self)"]
)
def test_no_way_round_reaches_the_environment(way):
    ad = {"Env": "TOKEN=hunter2", "Alias": Expr("Env")}
    assert "hunter2" not in str(values(way, ad))
    assert "+" in way or "hunter2" in str(values(way, ad, with_environment=True))


@pytest.mark.parametrize("call", ['userHome("root", "x")', 'eval("1")', 'userMap /* */ ("a", "b")'])
def test_a_refused_function_in_a_jobs_own_ad_is_an_error(call):
    assert values("X", {"X": Expr(call)}, {"X": call}) == ["/Expr(error)/", call]


@pytest.mark.parametrize(
    "clause",
    ['[a = "x"; b = strcat(a, a)].b == Cmd', 'join("", {Cmd}) == "x"', 'regexp(Args, "a")'],
)
def test_a_daemon_is_not_asked_what_could_cost_it_much(clause):
    constraint = parse_constraint(f"A > 1 && ({clause} && B)")
    assert (constraint.suits_daemons, constraint.for_daemons) == (False, "(A > 1) && (B)")


@pytest.mark.parametrize(
    ("before", "rest", "hint"),
    [
        ("Owner ", '= "a"', "write =="),
        ("Owner == ", "'a'", "double quotes"),
        ("Owner == ", '"a', "no closing quote"),
        ("a > 1 ", "and b", "write &&"),
        ("a > ", "2GB", "no unit"),
        ("a && ", "stringlistmembr(a, b)", "nearest is stringlistmember"),
        ("a && ", 'userHome("root")', "userHome reads the server's"),
        ("a && ", 'USERMAP("a", "b")', "USERMAP reads the server's"),
        ("a && ", "eval(a)", "eval can call functions"),
        ("", "regexp(a)", "must be 2 or 3"),
        ("a ", "b", "expected a comparison"),
        ("(a", "", r"or \)"),
        ('regexp("x", ', "my.environment)", "secrets"),
        ("", "ClaimId =!= undefined", "secrets"),
        ("(" * 51, "(a" + ")" * 52, "nested"),
    ],
)
def test_anything_else_is_refused_with_a_pointer(before, rest, hint):
    with pytest.raises(BadConstraint, match=hint) as raised:
        parse_constraint(before + rest)
    assert raised.value.position == len(before)
    assert str(raised.value).endswith("\n" + " " * len(before) + "^")


@pytest.mark.parametrize(
    "pattern",
    ["(a+)+$", "^(a|a)*$", "^/home/(.+)+z", r"^(\\w+\\s?)*$", "(ab|abab)+$", ".*" * 6 + "x"],
)
def test_a_regular_expression_that_can_take_for_ever_is_refused(pattern):
    with pytest.raises(BadConstraint, match=r"column 17: this regular expression"):
        parse_constraint(f'true && regexp(("{pattern}"), Cmd, "i")')


@pytest.mark.parametrize("pattern", [r"(\\w+\\.)+edu$", ".*a.*b.*c.*", "^(a|b)+[0-9]{1,3}$", "("])
def test_usual_regular_expressions_pass(pattern):
    assert parse_constraint(f'regexp("{pattern}", Cmd)').tree.attributes == {"cmd"}
