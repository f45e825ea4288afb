"""DAGMan's command line, from its submit file or its job ad."""

import re
import shlex
from typing import BinaryIO

from condorscope.sources.files.decoding import clean_text


def split_arguments(written: str) -> list[str]:
    """Splits a command line as HTCondor does: apostrophes quote, and backslashes do not escape."""
    lexer = shlex.shlex(written, posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.escape, lexer.commenters = True, "'", "", ""
    try:
        return list(lexer)
    except ValueError:
        return written.split()


def read_arguments(submit_file: BinaryIO) -> list[str]:
    """Returns DAGMan's arguments from the `.condor.sub` file that submits it."""
    found = re.search(r'^arguments\s*=\s*"(.*)"\s*$', clean_text(submit_file), re.MULTILINE)
    return split_arguments(found[1]) if found else []


def values_of(flag: str, arguments: list[str]) -> list[str]:
    """Returns the word after each use of `flag`, which must be given in lower case."""
    return [arguments[n + 1] for n, word in enumerate(arguments[:-1]) if word.lower() == flag]
