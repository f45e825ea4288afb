"""How delivery to each address is going, and the button that tests one."""

from dataclasses import dataclass

from fastapi import Response
from fastapi.responses import RedirectResponse
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from condorscope.auth import policy
from condorscope.model.errors import NotFound, RateLimited
from condorscope.model.problems import AddressState
from condorscope.problems.notices.mail import public_url
from condorscope.problems.notices.wording import trial_message
from condorscope.web.context import Form, TheDispatcher, TheOutbox, TheSettings, TheViewer
from condorscope.web.routing import router

routes = router()

# For all addresses together. A test holds one of the server's threads until it is answered.
_TESTS = parse("10/minute")
_limiter = MovingWindowRateLimiter(MemoryStorage())


@dataclass(frozen=True)
class AddressTest:
    """How a test message went."""

    delivered: bool
    failure: str | None


@routes.get("/api/v1/addresses", summary="The addresses for notices, and how delivery is going")
def addresses(dispatcher: TheDispatcher, viewer: TheViewer) -> list[AddressState]:
    policy.require_manages_notices(viewer)
    return dispatcher.states()


@routes.post("/api/v1/addresses/{address_id}/test", summary="Send a test message now")
def send_test(
    dispatcher: TheDispatcher,
    outbox: TheOutbox,
    settings: TheSettings,
    viewer: TheViewer,
    address_id: str,
) -> AddressTest:
    policy.require_manages_notices(viewer)
    address = next((each for each in outbox.admin_addresses if each.id == address_id), None)
    if address is None:
        raise NotFound("No address under [notify] has that id.")
    if not _limiter.hit(_TESTS):
        raise RateLimited(f"{_TESTS.amount} tests were sent just now. Try again in a minute.")
    message = trial_message(public_url(settings), policy.signature(viewer))
    failure = dispatcher.send_now(address, message).failure
    return AddressTest(failure is None, failure)


@routes.post("/addresses/test", include_in_schema=False)
def test_form(
    dispatcher: TheDispatcher,
    outbox: TheOutbox,
    settings: TheSettings,
    viewer: TheViewer,
    form: Form,
) -> Response:
    send_test(dispatcher, outbox, settings, viewer, form.get("address", ""))
    return RedirectResponse("/problems#addresses", 303)
