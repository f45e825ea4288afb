"""DAGMan's latest count of its nodes, from the end of dagman.out. Its ad lags by minutes."""

import os
import re

from condorscope.model.errors import Forbidden
from condorscope.sources.files.user_files import OwnFiles

_TAIL_BYTES = 256 << 10
_TABLE = re.compile(rb"(?: +===){7,8} *\r?\n[^\n]*?((?: +[0-9]{1,12}){7,8}) *\r?\n")
_COLUMNS = ("done", "pre", "queued", "post", "ready", "waiting", "failed", "futile")


def last_totals(path: str, started_at: float) -> dict[str, int] | None:
    """Returns the nodes in each state, as the DAGMan that started at that time last logged them.

    It returns None if the file cannot be read, or ends with no count of that DAGMan's.
    """
    try:
        with OwnFiles().open(path) as file:
            stat = os.fstat(file.fileno())
            tail = os.pread(file.fileno(), _TAIL_BYTES, max(0, stat.st_size - _TAIL_BYTES))
    except (OSError, Forbidden):
        return None
    of_last_run = tail.rpartition(b") STARTING UP")[2]
    tables = _TABLE.findall(of_last_run)
    if not tables or stat.st_mtime < started_at:
        return None
    return {"futile": 0} | dict(zip(_COLUMNS, map(int, tables[-1].split()), strict=False))
