"""Fetches a running job's output from its machine. The bindings cannot, so condor_tail does."""

import shutil

from condorscope.model.errors import Unavailable
from condorscope.runtime.deadline import run_program

_SECONDS, _MOST_BYTES = 10, 8192


def fetch_output(schedd: str, collector: str | None, job_id: str, kind: str) -> str:
    """Returns the end of a running job's `stdout` or `stderr`, or raises Unavailable with why not.

    HTCondor lets only the job's owner do this.
    """
    if not (program := shutil.which("condor_tail")):
        raise Unavailable(
            "It stays on its machine until the job ends, and condor_tail is not here."
        )
    command = [program, "-name", schedd, *(["-pool", collector] if collector else [])]
    command += ["-maxbytes", str(_MOST_BYTES), *(["-no-stdout", "-stderr"] * (kind == "stderr"))]
    try:
        done = run_program([*command, job_id], _SECONDS)
    except (TimeoutError, OSError):
        raise Unavailable(f"condor_tail did not fetch it within {_SECONDS} s.") from None
    if done.status:
        raise Unavailable(f"condor_tail could not fetch it: {done.last_line}")
    return done.out
