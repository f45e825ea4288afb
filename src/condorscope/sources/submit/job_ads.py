"""Makes the job ads that condor_submit would make, with no schedd. It runs only in a worker.

`htcondor2.Submit` parses a description, but gives its ads only by submitting them. The code that
makes them, HTCondor's SubmitHash, is in the library that the bindings load, and is called here
directly. Each symbol's name spells its signature, so a release that changes one is noticed.
SubmitHash opens and creates no job's files unless it is told to, and it is never told to.
"""

import ctypes
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ctypes import CDLL, POINTER, byref, c_bool, c_char_p, c_int, c_long, c_size_t, c_void_p
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from condorscope.sources.htcondor.live import bindings

# Far more than a SubmitHash takes.
_OBJECT_BYTES = 1 << 16
# Where a SubmitHash keeps its list of errors, which only an inline function gives out.
_ERRORS_OFFSET = 80
# The submit method that stands for condor_submit.
_CONDOR_SUBMIT = 0


class NoJobAds(Exception):
    """The installed bindings cannot make a job's ad."""


class SubmitMessage(NamedTuple):
    """An error or a warning, as condor_submit would print it."""

    text: str
    is_error: bool


class _JobId(ctypes.Structure):
    _fields_ = (("cluster", c_int), ("proc", c_int))


_P, _S = c_void_p, c_char_p
# For each function: its symbol, its result, and its arguments.
_FUNCTIONS: dict[str, tuple[str, Any, list[Any]]] = {
    "create": ("_ZN10SubmitHashC1Ev", None, [_P]),
    "destroy": ("_ZN10SubmitHashD1Ev", None, [_P]),
    "init": ("_ZN10SubmitHash4initEi", None, [_P, c_int]),
    "set": ("_ZN10SubmitHash16set_submit_paramEPKcS1_", None, [_P, _S, _S]),
    "expand": ("_ZNK10SubmitHash12submit_paramEPKc", _P, [_P, _S]),
    "start_cluster": ("_ZN10SubmitHash12init_base_adElPKc", c_int, [_P, c_long, _S]),
    "make_ad": (
        "_ZN10SubmitHash11make_job_adE10JOB_ID_KEYiibbPFiPvPS_17_submit_file_rolePKciES1_",
        _P,
        [_P, _JobId, c_int, c_int, c_bool, c_bool, _P, _P],
    ),
    "warn_unused": ("_ZN10SubmitHash11warn_unusedEP8_IO_FILEPKc", None, [_P, _P, _S]),
    "message": ("_ZNK11CondorError7messageEi", _S, [_P, c_int]),
    "code": ("_ZNK11CondorError4codeEi", c_int, [_P, c_int]),
    "clear": ("_ZN11CondorError5clearEv", None, [_P]),
    "print_ad": (
        "_Z8fPrintAdP8_IO_FILERKN7classad7ClassAdEbPK8flat_setINSt7__cxx1112basic_stringIcSt11"
        "char_traitsIcESaIcEEENS1_12CaseIgnLTStrEESF_",
        c_int,
        [_P, _P, c_bool, _P, _P],
    ),
    "open_memory": ("open_memstream", _P, [POINTER(_P), POINTER(c_size_t)]),
    "close": ("fclose", c_int, [_P]),
    "free": ("free", None, [_P]),
}


@cache
def _library() -> SimpleNamespace:
    functions = SimpleNamespace()
    try:
        # A symbol is also looked up in the libraries that this one has loaded.
        library = CDLL(bindings().htcondor2_impl.__file__)
        for name, (symbol, result, arguments) in _FUNCTIONS.items():
            function = library[symbol]
            function.restype, function.argtypes = result, arguments
            setattr(functions, name, function)
    except (AttributeError, OSError):
        raise NoJobAds("this release of HTCondor's Python bindings cannot make job ads") from None
    return functions


class JobAdMaker:
    """Makes the ads of one cluster, with the current folder as that of the submit."""

    def __init__(self, address: int) -> None:
        self._calls, self._self = _library(), address

    def set(self, commands: Mapping[str, str]) -> None:
        for name, value in commands.items():
            self._calls.set(self._self, os.fsencode(name), os.fsencode(value))

    def expanded(self, command: str) -> str:
        """Returns a command's value for the job that was made last, or "" if it has none."""
        if not (value := self._calls.expand(self._self, os.fsencode(command))):
            return ""
        try:
            return os.fsdecode(ctypes.string_at(value))
        finally:
            self._calls.free(value)

    def job_ad(self, proc: int, row: int, step: int) -> dict[str, str] | None:
        """Returns a job's attributes as they are written, or None if the job is refused."""
        made = self._calls.make_ad(self._self, _JobId(1, proc), row, step, False, False, None, None)
        if not made:
            return None
        text, size = c_void_p(), c_size_t()
        stream = self._calls.open_memory(byref(text), byref(size))
        self._calls.print_ad(stream, made, False, None, None)
        self._calls.close(stream)
        lines = os.fsdecode(ctypes.string_at(text, size.value)).split("\n")
        self._calls.free(text)
        return dict(line.split(" = ", 1) for line in lines if " = " in line)

    def messages(self) -> list[SubmitMessage]:
        """Returns the errors and warnings since the last call, the oldest first."""
        errors, found = c_void_p.from_address(self._self + _ERRORS_OFFSET), list[SubmitMessage]()
        while text := self._calls.message(errors, len(found)):
            words = " ".join(os.fsdecode(text).split()).removeprefix("ERROR: ")
            is_error = self._calls.code(errors, len(found)) != 0
            found.append(SubmitMessage(words.removeprefix("WARNING: "), is_error))
        self._calls.clear(errors)
        return found[::-1]

    def unused(self) -> list[str]:
        """Returns the names that were set, and that no job so far has made use of."""
        self._calls.warn_unused(self._self, None, None)
        said = (message.text for message in self.messages())
        return [text.split("'")[1].split(" ")[0] for text in said if text.startswith("the line '")]


@contextmanager
def job_ad_maker(commands: Mapping[str, str], owner: str, now: float) -> Iterator[JobAdMaker]:
    """Starts a cluster with these commands, whose macros are not expanded yet."""
    calls, memory = _library(), ctypes.create_string_buffer(_OBJECT_BYTES)
    address = ctypes.addressof(memory)
    calls.create(address)
    try:
        calls.init(address, _CONDOR_SUBMIT)
        maker = JobAdMaker(address)
        maker.set(commands)
        calls.start_cluster(address, int(now), os.fsencode(owner))
        yield maker
    finally:
        calls.destroy(address)
