"""The commands of a DAG file that decide when a node has failed, and what follows from that.

A line that lacks a part raises IndexError, ValueError or StopIteration.
"""

from condorscope.model.workflow import Node
from condorscope.sources.dagman.statements import Statement, keyword

NODE_OPTIONS = ("RETRY", "SCRIPT", "ABORT-DAG-ON", "TOLERANCE")


def script_of(words: list[str]) -> tuple[str, str, list[str]]:
    """Returns a SCRIPT line's type, node and command. `DEFER` and `DEBUG` may come first."""
    while keyword(words[0]) in ("DEFER", "DEBUG"):
        words = words[3:]
    kind, node, program, *arguments = words
    if keyword(kind) not in ("PRE", "POST", "HOLD"):
        raise ValueError
    return keyword(kind), node, [program, *arguments]


def node_named_in(statement: Statement) -> str:
    """Returns the name of the node that one of these commands applies to."""
    return script_of(statement.words)[1] if statement.command == "SCRIPT" else statement.words[0]


def set_option(node: Node, statement: Statement) -> None:
    """Applies a RETRY, SCRIPT, ABORT-DAG-ON or TOLERANCE command to a node."""
    command, words = statement.command, statement.words
    if command == "SCRIPT":
        node.has_pre |= script_of(words)[0] == "PRE"
        node.has_post |= script_of(words)[0] == "POST"
    elif command == "RETRY":
        node.retries = int(words[1])
        # DAGMan takes UNLESS-EXIT 0 for none, and an earlier line's code then stays.
        node.unless_exit = (int(words[3]) if words[2:] else 0) or node.unless_exit
    elif command == "ABORT-DAG-ON":
        node.abort_on = int(words[1])
    else:
        node.tolerance = int(words[1].removesuffix("%"))
        node.tolerance_is_percent = "%" in "".join(words[1:3])
