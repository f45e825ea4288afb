import classad2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorscope.sources.classad.constraints import BadConstraint, parse_constraint
from tests.support.ads import Expr, as_long, texts

NAMES = ["A", "B", "Owner"]
NUMBERS = ["0", "1", "2", "-3", "1.0", "2.5", "1e3", "9007199254740993"]
STRINGS = ['"alice"', '"ALICE"', '"bob"', '""', '"1"', '"a\\"b"']
LITERALS = st.sampled_from([*NUMBERS, *STRINGS, "true", "FALSE", "undefined", "error"])
COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "=?=", "=!=", "is", "isnt"]
ATTRIBUTES = st.sampled_from([*NAMES, "a", "OWNER", "MY.B", "Missing"])
OPERATORS = st.sampled_from([*COMPARISONS, "&&", "&&", "||", *"+-*/%"])
PATTERNS = st.sampled_from(['"^a"', '"E$"', '"("', '"\\\\d"'])


def larger(inner):
    return st.one_of(
        st.tuples(inner, OPERATORS, inner).map(" ".join),
        st.tuples(ATTRIBUTES, OPERATORS, LITERALS).map(" ".join),
        inner.map("({})".format),
        st.builds("{}{}".format, st.sampled_from("!-"), inner),
        inner.map("isUndefined({})".format),
        st.builds("regexp({}, {}{})".format, PATTERNS, inner, st.sampled_from(["", ', "i"'])),
        st.builds("member({}, {{{}, {}}})".format, inner, inner, inner),
        st.builds("member({}, {})".format, inner, ATTRIBUTES),
    )


CONSTRAINTS = st.recursive(LITERALS | ATTRIBUTES, larger, max_leaves=6)
VALUES = LITERALS | st.sampled_from(["B + 1", "a", 'strcat(Owner, "x")', '{1, "Alice"}', "[x = 1]"])
ADS = st.dictionaries(st.sampled_from([*NAMES, "b"]), VALUES.map(Expr)).map({"Id": 1}.__or__)


def htcondor_says(constraint, ad):
    scope = classad2.parseOne(as_long([ad]), classad2.ParserType.Old)
    return classad2.ExprTree(f"({constraint}) ? true : false").eval(scope) is True


@settings(max_examples=600)
@given(CONSTRAINTS, st.lists(ADS, min_size=1, max_size=6))
def test_it_agrees_with_classad2(constraint, ads):
    found = parse_constraint(constraint).matching(texts(*ads))
    assert list(found) == [htcondor_says(constraint, ad) for ad in ads]


@given(st.text('aB1 ."\\(){},=!&|<?-\n\0é', max_size=14))
def test_any_text_is_evaluated_or_refused_at_a_place_in_it(written):
    try:
        size, place = len(parse_constraint(written).matching(texts({"a": 1}))), 0
    except BadConstraint as refusal:
        size, place = 1, refusal.position
    assert size == 1
    assert 0 <= place <= len(written)


@pytest.mark.parametrize(
    ("before", "rest", "hint"),
    [
        ("Owner ", '= "a"', "write =="),
        ("Owner == ", "'a'", "double quotes"),
        ("Owner == ", '"a', "no closing quote"),
        ("a > 1 ", "and b", "write &&"),
        ("a > ", "2GB", "no unit"),
        ("a && ", "time() > 1", "the functions are"),
        ("", "regexp(a)", "must be 2 or 3"),
        ("a ", "? 1 : 2", "expected a comparison"),
        ("(a", "", r"or \)"),
        ("", "TARGET.Memory > 1", "of the ad itself"),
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
    assert parse_constraint(f'regexp("{pattern}", Cmd)').attributes == {"cmd"}
