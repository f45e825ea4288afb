"""ClassAd evaluation, by HTCondor's own library."""

import re
from functools import lru_cache

import classad2

from condorscope.model.ads.ad import Ad, PlainAd, as_flag


class BoundAd:
    """A `classad2.ClassAd` from the bindings, behind the `Ad` protocol."""

    __slots__ = ("classad",)

    def __init__(self, classad: classad2.ClassAd) -> None:
        self.classad = classad

    def get(self, name: str) -> object:
        try:
            value = self.classad[name]
        except KeyError:
            return None
        except UnicodeDecodeError as error:
            return _undecodable(error)
        return value if type(value) in _LITERALS else plain_value(value, self.classad)

    def evaluate(self, expression: classad2.ExprTree) -> object:
        return plain_value(expression, self.classad)


_LITERALS = frozenset({int, float, str, bool})


def _undecodable(error: UnicodeDecodeError) -> str:
    # Escapes keep two different owners different, where U+FFFD would merge them.
    return error.object.decode("utf-8", "backslashreplace")


def plain_value(
    value: object, scope: classad2.ClassAd, target: classad2.ClassAd | None = None
) -> object:
    """Evaluates a value from the bindings to a Python value. Undefined and error become None."""
    if isinstance(value, classad2.ExprTree):
        try:
            value = value.eval(scope, target)
        except UnicodeDecodeError as error:
            return _undecodable(error)
        except classad2.ClassAdException:
            return None
    if isinstance(value, classad2.Value):
        return None
    return BoundAd(value) if isinstance(value, classad2.ClassAd) else value


def unwrapped(ad: PlainAd) -> dict[str, object]:
    """Returns an ad's values as a dict, with nested ads as dicts too."""
    return {k: unwrapped(v) if isinstance(v, PlainAd) else v for k, v in ad.values.items()}


def to_classad(ad: Ad) -> classad2.ClassAd:
    if isinstance(ad, PlainAd):
        return classad2.ClassAd(unwrapped(ad))
    if isinstance(ad, BoundAd):
        return ad.classad
    raise TypeError(f"{type(ad).__name__} cannot be evaluated")


@lru_cache(maxsize=1024)
def parse_expression(written: str) -> classad2.ExprTree:
    """Parses exactly one whole expression, or raises ValueError."""
    try:
        # The bindings paste the text into an ad, where `1; b = 2` or `1] x` would pass.
        # Only one expression parses both bare and in parentheses.
        classad2.ExprTree(f"({written}\n)")
        return classad2.ExprTree(written + "\n")
    except (classad2.ClassAdException, ValueError) as error:
        raise ValueError(f"{written!r} is not a ClassAd expression") from error


@lru_cache(maxsize=1024)
def referenced_attributes(written: str) -> tuple[str, ...]:
    """Returns the attributes that an expression names, without MY. or TARGET."""
    names = classad2.ClassAd().externalRefs(parse_expression(written))
    return tuple(name.rpartition(".")[2] for name in names if name)


def evaluate(written: str, ad: Ad) -> object:
    """Evaluates an expression in an ad. Undefined and error give None."""
    if isinstance(ad, PlainAd):
        # Its values refer to nothing, so the rest of them need not be converted.
        named = ((name, ad.get(name)) for name in referenced_attributes(written))
        ad = PlainAd({name: value for name, value in named if value is not None})
    return plain_value(parse_expression(written), to_classad(ad))


def satisfies(ad: Ad, constraint: str) -> bool:
    return constraint == "true" or bool(as_flag(evaluate(constraint, ad)))


def equals(attribute: str, text: str, any_case: bool = False) -> str:
    """Returns the constraint that an attribute has this text, safely quoted."""
    return f"{attribute} {'==' if any_case else '=?='} {classad2.quote(text)}"


def has_argument(word: str) -> str:
    """Returns the constraint that a word is one of a job's arguments."""
    pattern = classad2.quote(f"(^| ){re.escape(word)}( |$)")
    return f"(regexp({pattern}, Arguments) =?= true || regexp({pattern}, Args) =?= true)"


def is_job(global_job_id: str) -> str:
    """Returns the constraint that matches only the job with this GlobalJobId."""
    return equals("GlobalJobId", global_job_id)


def old_syntax(written: str) -> str:
    """Rewrites an expression for a daemon's query, in which a backslash is no escape."""
    printed: str = classad2.ClassAd({"A": parse_expression(written)}).printOld()
    return printed.removeprefix("A = ").removesuffix("\n")
