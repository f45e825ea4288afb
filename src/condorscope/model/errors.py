"""The errors that are reported to people in words, never as a traceback."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from condorscope.model.causes import Cause, Failure


class SourceError(Exception):
    """A daemon, file or server gave no usable answer. `failure` says why."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(cause, detail)
        self.failure = Failure(cause, detail)

    def __str__(self) -> str:
        return str(self.failure)


class UserError(Exception):
    """Bad input or a bad situation. The message names the cause and the fix."""

    # The parameter or form field that it is about, so that a page can show it beside that field.
    field: str | None = None


class UsageError(UserError):
    """A wrong flag, setting or argument."""


class NotFound(UserError):
    """What was asked for by name does not exist."""


class NoLongerShared(NotFound):
    """The viewer could see this through a share, which has been taken back."""


class Forbidden(UserError):
    """The viewer may not see or do what they asked for."""


class NotSignedIn(UserError):
    """The viewer has to say who they are."""


class RateLimited(UserError):
    """There were too many attempts or requests. The same one may succeed later."""


class LimitExceeded(UserError):
    """The request would pass a limit on time, size or memory."""


class Unavailable(UserError):
    """Something that the answer depends on is down."""


class StoreError(Unavailable):
    """The store cannot be read or written. `failure` says why."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(f"The store cannot be used ({failure}). {failure.advice}")
        self.failure = failure


TIME_LIMIT = "The query passed its time limit. Narrow it, or raise `search.seconds`."


@contextmanager
def about_field(name: str) -> Iterator[None]:
    """Marks a UserError that is raised in the block as being about a parameter or form field.

    An error that an inner block has marked keeps its field.
    """
    try:
        yield
    except UserError as error:
        error.field = error.field or name
        raise


def refuse_short_schedd(typed: str | None, names: Collection[str]) -> None:
    """Raises UsageError for a name such as `ap1` that only begins those of some schedds."""
    lower = (typed or "").lower()
    meant = sorted(name for name in names if name.lower().startswith((f"{lower}@", f"{lower}.")))
    if lower and meant and lower not in map(str.lower, names):
        raise UsageError(
            f"No schedd is named {typed}. Give its whole name: {', '.join(meant[:5])}."
        )


def several_schedds(job_id: object, names: Iterable[str]) -> UsageError:
    """The error for an id that could mean jobs of several schedds, with the choice to make."""
    choices = " or ".join(f"--schedd {name}" for name in sorted(names))
    return UsageError(f"Several schedds have a job {job_id}. Name one: {choices}")
