"""Mails the advice: at most once a week for each user and resource, and not if they opted out."""

import time
from dataclasses import dataclass

from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import LimitExceeded
from condorscope.model.units.times import DAY
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.mail import public_url
from condorscope.problems.notices.outbox import Outbox
from condorscope.problems.users.advice import (
    WasteAdvice,
    address_of,
    heavy_wasters,
    lines_to_change,
)
from condorscope.problems.users.opt_out import OptOut, OptOuts
from condorscope.problems.users.wording import advice_letter
from condorscope.settings.schema import Settings
from condorscope.store.records import ProblemStore

_WEEK = 7 * DAY


@dataclass(frozen=True)
class AdviceMail:
    """The advice for one user. If it is held back, the reason stands in place of its words."""

    owner: str
    to: str | None
    advice: list[WasteAdvice]
    held_back: str | None = None
    title: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class AdvicePreview:
    """What would go out now, if advice is turned on."""

    enabled: bool
    mails: list[AdviceMail]


def _mail(settings: Settings, owner: str, advice: list[WasteAdvice], why_none: str) -> AdviceMail:
    to = address_of(settings.advice, owner)
    if not advice:
        return AdviceMail(owner, to, [], why_none)
    letter = advice_letter(owner, advice, "/unsubscribe")
    no_address = None if to else "No address follows from `mail_domain` or `addresses`."
    return AdviceMail(
        owner, to, advice, no_address, letter.title, letter.text(public_url(settings))
    )


def preview_advice(
    reader: JobReader,
    files: AccessPointFiles,
    store: ProblemStore,
    settings: Settings,
    viewer: Viewer,
) -> AdvicePreview:
    """Works out who is due for advice, among the owners whose jobs the viewer sees.

    It sends and changes nothing.
    """
    opted_out, sent = OptOuts(store).owners(), store.advice_sent.load()
    due: dict[str, list[WasteAdvice]] = {}
    reasons: dict[str, str] = {}
    for resource, user, is_partial in heavy_wasters(reader, settings):
        if not policy.owns(viewer, user.owner):
            continue
        own = due.setdefault(user.owner, [])
        if user.owner in opted_out:
            reasons[user.owner] = "They have opted out."
        elif sent.get(f"{resource} {user.owner}", 0) > time.time() - _WEEK:
            reasons[user.owner] = "They were advised less than a week ago."
        elif changes := lines_to_change(reader, files, settings, resource, user):
            own.append(WasteAdvice(resource, user, is_partial, changes))
        else:
            reasons.setdefault(user.owner, "No smaller request is known to fit their jobs.")
    mails = [_mail(settings, owner, own, reasons.get(owner, "")) for owner, own in due.items()]
    return AdvicePreview(settings.advice.enabled, mails)


def send_advice(
    preview: AdvicePreview, store: ProblemStore, settings: Settings, outbox: Outbox, due: int
) -> None:
    """Queues the mails of a preview that are not held back. `due` is the time of this round."""
    server, sent, opt_outs = settings.user_notices.mail_server, store.advice_sent, OptOuts(store)
    for mail in preview.mails:
        if mail.held_back or not mail.to or not server:
            continue
        letter = advice_letter(mail.owner, mail.advice, opt_outs.link(OptOut("advice", mail.owner)))
        address, message = NoticeAddress(server).to(mail.to), letter.message(public_url(settings))
        keys = [f"{each.resource} {mail.owner}" for each in mail.advice]
        # In this order, a server that dies in between sends none, rather than two in a week.
        sent.save_many(dict.fromkeys(keys, time.time()))
        try:
            outbox.put(f"advice {mail.owner} {due}", address, message)
        except LimitExceeded:
            sent.save_many(dict.fromkeys(keys))
    sent.save_many({key: None for key, at in sent.load().items() if at < due - _WEEK})
