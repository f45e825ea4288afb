"""A user's subscriptions to notices, and the link in a message with which they stop them."""

from dataclasses import dataclass
from datetime import datetime

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, ValidationError

from condorscope.auth import policy
from condorscope.model.errors import Forbidden, UsageError, about_field
from condorscope.model.units.times import moment
from condorscope.problems.users.addresses import without_secret
from condorscope.problems.users.opt_out import OptOuts
from condorscope.problems.users.subscriptions import (
    EVENTS,
    Subscription,
    UserEvent,
    WatchedWorkflow,
)
from condorscope.problems.users.watched import workflow_to_watch
from condorscope.web import links
from condorscope.web.context import (
    Form,
    TheDispatcher,
    TheJobs,
    TheOutbox,
    TheStore,
    TheSubscriptions,
    TheViewer,
    TheWorkflows,
)
from condorscope.web.rendering import page
from condorscope.web.routing import router

routes = router()
_FIELD_RULES = {
    "to": "Give the address that the messages should go to.",
    "job": "Give a job's id, such as 1234 or 1234.0, or leave this empty.",
    "schedd": "That is too long for a schedd's name.",
}


class SubscriptionRequest(BaseModel):
    """What to be told of, and where."""

    to: str = Field(description="A mail address or a plain URL, of a kind that the admin allows.")
    events: list[UserEvent] = Field(list(EVENTS), max_length=20)
    job: str | None = Field(
        None,
        pattern=r"^[0-9]{1,12}(\.[0-9]{1,12})?$",
        description="Only the workflow of this job or cluster. By default, all of yours.",
    )
    schedd: str | None = Field(None, max_length=300, description="That job's.")
    owner: str | None = Field(None, max_length=200, description="An admin can name any owner.")
    me: str | None = Field(None, max_length=200, description="The owner, if there is no sign-in.")


@dataclass(frozen=True)
class ShownSubscription:
    """A subscription, with its address less any secret."""

    id: str
    login: str | None
    owners: list[str]
    # Null for all workflows of those owners.
    workflow: WatchedWorkflow | None
    events: list[UserEvent]
    to: str
    created_at: datetime | None
    # Why nothing can be delivered now, if that is so.
    failure: str | None = None


def _shown(own: Subscription, failure: str | None = None) -> ShownSubscription:
    return ShownSubscription(
        *(own.id, own.login, list(own.owners), own.workflow, list(own.events)),
        *(without_secret(own.address), moment(own.created_at), failure),
    )


@routes.get("/api/v1/subscriptions", summary="What you are told of; for an admin, everyone's")
def subscribed(
    subscriptions: TheSubscriptions, dispatcher: TheDispatcher, viewer: TheViewer
) -> list[ShownSubscription]:
    failures = {state.id: state.failure for state in dispatcher.states()}

    def failure_of(subscription: Subscription) -> str | None:
        address = subscriptions.address_of(subscription)
        return failures.get(address.id) if address else "the admin no longer allows this address"

    return [_shown(each, failure_of(each)) for each in subscriptions.of(viewer)]


@routes.post("/api/v1/subscriptions", summary="Ask to be told of your workflows and held jobs")
def subscribe(
    subscriptions: TheSubscriptions,
    outbox: TheOutbox,
    jobs: TheJobs,
    sources: TheWorkflows,
    viewer: TheViewer,
    wanted: SubscriptionRequest,
) -> ShownSubscription:
    if not outbox.is_sending:
        raise Forbidden("The demo and replays send nothing, so there is nothing to subscribe to.")
    lasting, workflow = subscriptions.lasting_rights(viewer), None
    if wanted.job:
        with about_field("job"):
            owner, workflow = workflow_to_watch(
                jobs, sources.jobs, lasting, wanted.job, wanted.schedd
            )
        owners = [owner]
    else:
        owners = [wanted.owner] if wanted.owner else policy.own_names(viewer, wanted.me or "")
        policy.require_may_subscribe(lasting, owners)
    return _shown(subscriptions.add(viewer, owners, wanted.events, wanted.to.strip(), workflow))


@routes.delete("/api/v1/subscriptions/{subscription_id}", summary="Stop a subscription")
def stop(subscriptions: TheSubscriptions, viewer: TheViewer, subscription_id: str) -> None:
    subscriptions.stop(viewer, subscription_id)


@routes.post("/account/notices", include_in_schema=False)
def subscription_form(
    subscriptions: TheSubscriptions,
    outbox: TheOutbox,
    jobs: TheJobs,
    sources: TheWorkflows,
    viewer: TheViewer,
    form: Form,
) -> Response:
    if subscription_id := form.get("stop"):
        subscriptions.stop(viewer, subscription_id)
    else:
        given = {name: form.get(name, "").strip() or None for name in ("to", "job", "schedd")}
        try:
            wanted = SubscriptionRequest.model_validate(
                given | {"events": [event for event in EVENTS if event in form]}
            )
        except ValidationError as error:
            with about_field(name := str(error.errors()[0]["loc"][0])):
                raise UsageError(_FIELD_RULES[name]) from None
        subscribe(subscriptions, outbox, jobs, sources, viewer, wanted)
    return RedirectResponse("/account#notices", 303)


@routes.get("/unsubscribe", include_in_schema=False)
def unsubscribe_page(
    request: Request, store: TheStore, subscriptions: TheSubscriptions, key: str = ""
) -> Response:
    """Asks to confirm, or says that it is done. It changes nothing, as mail filters open links."""
    opt_outs = OptOuts(store.problems)
    asked, is_done = opt_outs.read(key) if key else None, False
    if asked and asked.kind == "advice":
        is_done = asked.name in opt_outs.owners()
    elif asked:
        is_done = all(each.id != asked.name for each in subscriptions.all())
    return page(request, "account/unsubscribe.html", key=key, asked=asked, is_done=is_done)


@routes.post("/unsubscribe", include_in_schema=False)
def unsubscribe(store: TheStore, subscriptions: TheSubscriptions, form: Form) -> Response:
    opt_outs, key = OptOuts(store.problems), form.get("key", "")
    asked = opt_outs.read(key)
    if asked.kind == "advice":
        opt_outs.set_advice(asked.name, is_wanted="undo" in form)
    else:
        subscriptions.remove([asked.name])
    return RedirectResponse(links.with_query("/unsubscribe", key=key), 303)
