import classad2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condorscope.sources.classad.clauses import conjuncts
from condorscope.sources.classad.matching import JOB, JobSlotMatcher, MatchableSlots, clauses_of
from tests.support.ads import Expr, as_long, texts


@pytest.mark.parametrize(
    ("expression", "clauses"),
    [
        ("((a > 1) && (b && c)) && f(d && e)", ("a > 1", "b", "c", "f(d && e)")),
        ('(a || b) && x == ") && ("', ("a || b", 'x == ") && ("')),
        ("a && b || c", ("a && b || c",)),
        ("a && b ? c : d", ("a && b ? c : d",)),
        ("(a) + (b)", ("(a) + (b)",)),
    ],
)
def test_top_level_clauses(expression, clauses):
    assert conjuncts(expression) == clauses


NAMES = st.sampled_from(["A", "B", "MY.A", "TARGET.A", "MY.B", "TARGET.B", "C", "1", "2.5"])
TERMS = NAMES | st.builds("{} + {}".format, NAMES, NAMES)
TESTS = st.builds("{} {} {}".format, TERMS, st.sampled_from(["<", ">=", "==", "=!="]), TERMS)
POLICIES = st.recursive(
    TESTS,
    lambda e: st.builds("({}) {} {}".format, e, st.sampled_from(["&&", "&&", "||"]), e),
    max_leaves=3,
)
VALUES = st.sampled_from(["1", "2", "3.5", '"x"', "true", "TARGET.B", "B + 1"]).map(Expr)
OWN = st.dictionaries(st.sampled_from("AB"), VALUES)


def classad(ad):
    return classad2.parseOne(as_long([ad]), classad2.ParserType.Old)


@settings(max_examples=300)
@given(OWN, POLICIES, st.lists(st.tuples(OWN, POLICIES), min_size=1, max_size=4))
def test_it_agrees_with_classad2_both_ways(own, requirements, machines):
    job = own | {"Requirements": Expr(requirements)}
    slots = [ad | {"Start": Expr(start), "Requirements": Expr("START")} for ad, start in machines]
    pairing = JobSlotMatcher(texts(job).ad(0), MatchableSlots(texts(*slots)))
    rows = pairing.slots.all
    for clause in clauses_of(requirements):
        rows = rows[pairing.holds(clause, JOB, rows)]
    refusing = {
        row for where in pairing.slot_objections(pairing.slots.all).values() for row in where
    }

    def accepts(ad, other):
        return classad2.ExprTree("MY.Requirements").eval(classad(ad), classad(other)) is True

    assert list(rows) == [n for n, slot in enumerate(slots) if accepts(job, slot)]
    assert refusing == {n for n, slot in enumerate(slots) if not accepts(slot, job)}
