"""Answers bad input with the page that it was typed on, and the error beside its field.

A route only raises a UserError, under `about_field` if it knows the field. The page is then asked
for again, with a `Refusal`, from which the macros in `templates/forms.html` fill in the form.
"""

from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

from fastapi import Request, Response
from starlette.datastructures import QueryParams
from starlette.types import Receive, Scope, Send

from condorscope.web.page_address import RANGE, is_page

# Hidden fields of a posted form: its id, and the address of its page.
FORM_FIELD, PAGE_FIELD = "_form", "_page"


@dataclass
class Refusal:
    """What was typed into a form, and why it was refused."""

    status: int
    # The id of a posted form. It is None for the parameters in a page's address.
    form: str | None
    typed: QueryParams
    # By field. An error that is about no one field is under the empty name.
    errors: dict[str, str] = field(default_factory=dict)
    _shown: set[str] = field(default_factory=set)

    def take(self, name: str) -> str | None:
        """Returns a field's error, unless the page has shown it already."""
        message = None if name in self._shown else self.errors.get(name)
        self._shown.add(name)
        return message

    def take_rest(self) -> list[str]:
        """Returns the errors that have not been shown, since the page has no field for them."""
        return list(filter(None, map(self.take, self.errors)))


@dataclass(frozen=True)
class FormState:
    """One form of the page that is being rendered. Its `id` is None if it sets the address."""

    id: str | None
    refusal: Refusal | None

    @property
    def _own(self) -> Refusal | None:
        return self.refusal if self.refusal and self.refusal.form == self.id else None

    def values(self, name: str, usual: list[str]) -> list[str]:
        """Returns what was typed into the fields of a name if the form was refused, or `usual`."""
        return self._own.typed.getlist(name) if self._own else usual

    def value(self, name: str, usual: str = "") -> str:
        return next(reversed(self.values(name, [usual])), "")

    def is_wrong(self, name: str) -> bool:
        return bool(self._own and name in self._own.errors)

    def take_error(self, name: str) -> str | None:
        return self._own.take(name) if self._own else None

    def take_other_errors(self) -> list[str]:
        return self._own.take_rest() if self._own else []

    def error_id(self, name: str) -> str:
        return f"error-{self.id or 'address'}-{name}"


def refusal_of(request: Request) -> Refusal | None:
    return getattr(request.state, "refusal", None)


class _PageAgain(Response):
    """Has the router answer for a page, so that the page's own route and access rules apply."""

    def __init__(self, path: str, query: str, refusal: Refusal) -> None:
        super().__init__()
        self._changes = {
            "method": "GET",
            "path": path,
            "query_string": query.encode(),
            "path_params": {},
            "state": {"refusal": refusal},
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["app"].router({**scope, **self._changes}, receive, send)


def _after_a_post(request: Request, status: int, errors: dict[str, str]) -> Response | None:
    typed: QueryParams = getattr(request.state, "form", QueryParams())
    path, _, query = typed.get(PAGE_FIELD, "").partition("?")
    if not (path.startswith("/") and is_page(path)) or refusal_of(request):
        return None
    request.state.refusal = refusal = Refusal(status, typed.get(FORM_FIELD, ""), typed, errors)
    return _PageAgain(unquote(path), query, refusal)


def _without_the_field(request: Request, status: int, name: str, message: str) -> Response | None:
    query = request.query_params
    refusal = refusal_of(request) or Refusal(status, None, query)
    was_refused = name in refusal.errors
    if refusal.form is not None or not name or (was_refused and name not in query):
        return None
    refusal.errors[name] = message
    # Half a range would be another range.
    dropped = RANGE if name in RANGE else (name,)
    kept = [(key, value) for key, value in query.multi_items() if key not in dropped]
    if not was_refused and name not in RANGE:
        # Of several values, such as columns, the last is the one that was just typed.
        kept += [(name, value) for value in query.getlist(name)[:-1]]
    return _PageAgain(request.scope["path"], urlencode(kept), refusal)


def page_with_errors(request: Request, status: int, errors: dict[str, str]) -> Response | None:
    """Answers a refused request with its form's page. Returns None if there is no such page."""
    if request.method == "GET":
        return _without_the_field(request, status, *next(iter(errors.items())))
    return _after_a_post(request, status, errors)
