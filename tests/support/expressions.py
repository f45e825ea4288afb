"""Random ClassAd expressions and ads, and what HTCondor's own library makes of them."""

import math

import classad2
from hypothesis import strategies as st

from tests.support.ads import Expr, as_long

NAMES = ["A", "B", "Name"]
NUMBERS = ["0", "1", "2", "-3", "7", "1.0", "2.5", "-0.5", "1e3", "0.1", "9007199254740993"]
STRINGS = ['"alice"', '"ALICE"', '"bob"', '""', '"1"', '"a\\"b"', '"a,Bob"', '"é"']
LITERALS = st.sampled_from([*NUMBERS, *STRINGS, "true", "FALSE", "undefined", "error"])
ATTRIBUTES = st.sampled_from(
    [*NAMES, *NAMES, "a", "NAME", "MY.B", "Missing", "TARGET.A", "B.x", "A.b"]
)
COMPARISONS = ["==", "!=", "<", "<=", ">", ">=", "=?=", "=!=", "is", "isnt"]
OPERATORS = st.sampled_from([*COMPARISONS, "&&", "&&", "||", "||", *"+-*/%&|^", "<<", ">>>"])
PATTERNS = st.sampled_from(['"^a"', '"E$"', '"("', '"\\\\d"', '"^.$"', '"(l|o)[a-i]+"', '"(?i)A"'])
OF_ONE = [
    "isUndefined",
    "isError",
    "isString",
    "isInteger",
    "isReal",
    "isBoolean",
    "isList",
    "int",
    "real",
    "floor",
    "ceiling",
    "round",
    "string",
    "size",
    "toUpper",
    "split",
    "bool",
    "relTime",
]
OF_TWO = ["strcat", "stringListMember", "stringListIMember", "member", "substr", "versioncmp"]


def _larger(inner):
    return st.one_of(
        st.tuples(inner, OPERATORS, inner).map(" ".join),
        st.tuples(ATTRIBUTES, OPERATORS, LITERALS | ATTRIBUTES).map(" ".join),
        st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||"]), inner),
        st.builds("{}{}".format, st.sampled_from("!!-+~"), inner),
        st.builds("{}({})".format, st.sampled_from(OF_ONE), inner),
        st.builds("{}({}, {})".format, st.sampled_from(OF_TWO), inner, inner),
        st.builds("regexp({}, {}{})".format, PATTERNS, inner, st.sampled_from(["", ', "i"'])),
        st.builds("{} ? {} : {}".format, inner, inner, inner),
        st.builds("ifThenElse({}, {}, {})".format, inner, inner, inner),
        st.builds("{} ?: ({})".format, ATTRIBUTES, inner),
        st.builds("member({}, {{{}, {}}})".format, inner, inner, inner),
        st.builds("{{{}, 2}}[{}]".format, inner, inner),
        st.builds("[x = {}; A = 5].x".format, inner),
    )


EXPRESSIONS = st.recursive(ATTRIBUTES | ATTRIBUTES | LITERALS, _larger, max_leaves=6)
COMPUTED = [
    *("B + 1", "a", "(B + 1023) / 1024", "isError(A)", "ifThenElse(B > 1, B, 0.30000000000000004)"),
    *('strcat(Name, "x")', '{1, "Alice"}', "[ x = 1 ]", '[ B = "bob"; X = 2.5 ]', "[ x = Name ]"),
    *("[  ]", 'MY["Id"]', 'real("INF")'),
]
VALUES = LITERALS | st.sampled_from(NUMBERS) | st.sampled_from(COMPUTED)
ADS = st.dictionaries(st.sampled_from([*NAMES, "b"]), VALUES.map(Expr)).map({"Id": 1}.__or__)


def htcondor_gives(expression, ad):
    """The value in JSON's terms: undefined is None, and an error or a list is /Expr(...)/."""
    scope = classad2.parseOne(as_long([ad]), classad2.ParserType.Old)

    def of(written):
        return classad2.ExprTree(written).eval(scope)

    try:
        value = of(expression)
        if isinstance(value, classad2.Value):
            return None if value == classad2.Value.Undefined else "/Expr(error)/"
        if isinstance(value, bool | int | str):
            return value
        if of(f"isReal({expression})"):
            return value if math.isfinite(value) else f'/Expr(real("{value}"))/'
        return f"/Expr({of(f'string({expression})')})/"
    except classad2.ClassAdException:
        return "/Expr(error)/"
    except UnicodeDecodeError as error:
        return f"/Expr({error.object.decode(errors='backslashreplace')})/"


def htcondor_matches(constraint, ad):
    return htcondor_gives(f"({constraint}) ? true : false", ad) is True


def typed(values):
    """To Python, 1, 1.0 and True are equal."""
    return [(type(value), value) for value in values]
