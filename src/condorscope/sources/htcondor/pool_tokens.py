"""Has the bindings present one pool's token, and no other, for the length of a query."""

import base64
import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.units import formatting
from condorscope.model.units.times import moment
from condorscope.runtime.secret_files import read_password

# Root's tokens are looked for in the second.
_FOLDERS = ("SEC_TOKEN_DIRECTORY", "SEC_TOKEN_SYSTEM_DIRECTORY")
_METHODS = ("SEC_CLIENT_AUTHENTICATION_METHODS",)


def read_token(file: Path) -> tuple[str, dict[str, Any]]:
    """Returns a file's token and its claims, which are not verified and only explain a refusal."""
    try:
        lines = map(str.strip, read_password(file).splitlines())
        token = next(line for line in lines if line and not line.startswith("#"))
        _, claims, _ = token.split(".")
        return token, dict(json.loads(base64.urlsafe_b64decode(claims + "==")))
    except OSError as error:
        raise SourceError(Cause.TOKEN_FILE, f"{file}: {error.strerror}") from None
    except (StopIteration, ValueError, TypeError):
        raise SourceError(Cause.TOKEN_FILE, f"{file} holds no token") from None


def _refusal(file: Path, claims: dict[str, Any]) -> SourceError:
    if isinstance(ends := claims.get("exp"), int | float) and 0 <= ends < time.time():
        return SourceError(Cause.TOKEN_EXPIRED, f"{file} ended on {formatting.date(moment(ends))}")
    return SourceError(
        Cause.TOKEN_REFUSED, f"{file}, for {claims.get('sub')} from {claims.get('iss')}"
    )


@contextmanager
def using_token(file: Path | None) -> Iterator[None]:
    """Makes the bindings authenticate with this token alone, within a `with` block.

    The Schedd class takes no token, so a copy is put in a folder where the bindings look for one.
    """
    if file is None:
        yield
        return
    import htcondor2

    token, claims = read_token(file)
    before = {name: htcondor2.param.get(name, "") for name in (*_FOLDERS, *_METHODS)}
    with tempfile.TemporaryDirectory(prefix="condorscope-token-") as folder:
        with open(os.open(f"{folder}/token", os.O_WRONLY | os.O_CREAT, 0o600), "w") as copy:
            copy.write(token + "\n")
        try:
            for name in before:
                htcondor2.param[name] = folder if name in _FOLDERS else "IDTOKENS"
            yield
        except SourceError as error:
            if error.failure.cause is Cause.AUTHENTICATION:
                raise _refusal(file, claims) from error
            raise
        finally:
            for name, value in before.items():
                htcondor2.param[name] = str(value)
