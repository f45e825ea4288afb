"""The items of a queue statement, as HTCondor splits them. It runs only in a worker."""

import re
from dataclasses import dataclass

from condorscope.model.ads.ad import PlainAd, as_number
from condorscope.model.errors import Forbidden, LimitExceeded
from condorscope.sources.classad.expressions import evaluate
from condorscope.sources.htcondor.live import bindings
from condorscope.sources.submit.description import QueueStatement
from condorscope.sources.submit.lines import SubmitRefusal, read_bounded

# It stands for each value of an item that could not be read.
UNKNOWN_ITEM = "CondorscopeUnknownItem"

_FLAGS = re.IGNORECASE | re.ASCII | re.DOTALL
_FORM = re.compile(r"(.*?)(?:^|[\s,])(in|from|matching)(?=[\s(\[]|$)\s*(.*)", _FLAGS)
_VARIABLES = re.compile(r"(?:(?:^|[\s,])+[a-z_][\w.]*)*[\s,]*$", _FLAGS)
_OPTIONS = re.compile(
    r"(?:(?:files|dirs|any|table(?:\([^)]*\))?)(?=[\s\[]|$)\s*|\[[^]]*\]\s*)*", _FLAGS
)
_SLICE = re.compile(r"\[\s*(-?\d{0,9})\s*:\s*(-?\d{0,9})\s*(?::\s*(\d{0,9})\s*)?\]")
_MOST_HEAD = 2000


@dataclass(frozen=True)
class QueueItems:
    """What a queue statement asks for: `copies` jobs for each of the chosen `rows`."""

    copies: int
    variables: list[str]
    # Each item's values, with the ASCII unit separator between them.
    items: list[str]
    # The positions in `items` that its slice leaves.
    rows: range
    # Why the items could not be read. There is then one, of unknown values.
    unread: str | None = None

    def values(self, row: int) -> dict[str, str]:
        """Returns an item's values. A blank line has none, so that the earlier ones stay."""
        if not self.items[row]:
            return {}
        return dict(zip(self.variables, self.items[row].split("\x1f"), strict=False))


def _copies(statement: QueueStatement, written: str) -> int:
    try:
        number = as_number(evaluate(written, PlainAd({}))) if written.strip() else 1
    except ValueError:
        number = None
    if number is None or not 0 <= number < 2**31:
        raise SubmitRefusal(statement.place, f"`{written.strip()[:80]}` is no number of jobs.")
    return int(number)


def _why_unread(statement: QueueStatement, word: str, source: str) -> str | None:
    """Says why the items must not or cannot be read, and refuses a file that is not there."""
    if "\n" in statement.arguments or re.search(r"\$\w*\(", statement.arguments):
        # The parser expands it once more, and could then find a program's name in it.
        return "it has a macro that is known only later"
    if word != "from" or source.startswith("("):
        return None
    if "|" in source:
        return "they come from a program, which is not run"
    if source == "-":
        return "they come from the standard input"
    try:
        read_bounded(source)
    except FileNotFoundError:
        raise SubmitRefusal(statement.place, f"The list {source} does not exist.") from None
    except (Forbidden, LimitExceeded) as error:
        return str(error).removesuffix(".")
    return None


def _split(statement: QueueStatement) -> tuple[list[str], list[str]]:
    closing = [")"] if statement.arguments.count("(") > statement.arguments.count(")") else []
    text = "\n".join([f"queue {statement.arguments}", *statement.item_lines, *closing, ""])
    submit = bindings().Submit(text)
    # `Submit.itemdata` raises at a blank line in a list, which condor_submit accepts.
    variables, items = bindings().htcondor2_impl._submit_itemdata(submit, submit._handle)
    return (variables or "").split("\n"), [] if items is None else items.split("\n")


def _sliced(items: int, options: str) -> range:
    if not (found := _SLICE.search(options)):
        return range(items)
    start, stop, step = (int(n) if n and n != "-" else None for n in found.groups())
    return range(items)[start : stop : step or None]


def queue_items(statement: QueueStatement) -> QueueItems:
    """Reads a queue statement's items, unless a program gives them. Raises SubmitRefusal."""
    if not (form := _FORM.fullmatch(statement.arguments)):
        return QueueItems(_copies(statement, statement.arguments), [], [""], range(1))
    head, word, tail = form[1], form[2].lower(), form[3]
    names, options = _VARIABLES.search(head[:_MOST_HEAD]), _OPTIONS.match(tail)
    assert names is not None
    assert options is not None
    copies = _copies(statement, head[: names.start()])
    unread = _why_unread(statement, word, tail[options.end() :].strip())
    if not unread:
        try:
            variables, items = _split(statement)
        except UnicodeError:
            unread = "they are not in UTF-8"
        except ValueError as error:
            message = f"HTCondor cannot read this queue statement: {error}"
            raise SubmitRefusal(statement.place, message) from None
        else:
            return QueueItems(copies, variables, items, _sliced(len(items), options[0]))
    variables = names[0].replace(",", " ").split() or ["Item"]
    return QueueItems(
        copies, variables, ["\x1f".join([UNKNOWN_ITEM] * len(variables))], range(1), unread
    )
