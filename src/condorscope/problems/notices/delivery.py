"""Hands one message to Apprise. It runs in a worker, which is killed at a deadline."""

import hashlib
import logging
import re
from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from logging.handlers import BufferingHandler
from typing import Any

from condorscope.model.errors import SourceError
from condorscope.problems.notices.addresses import NoticeAddress, apprise_service
from condorscope.problems.notices.message import Message
from condorscope.problems.notices.text import Dialect, harmless_text, harmless_title
from condorscope.runtime.workers import Lane, WorkerPool

DEADLINE_SECONDS = 60
PRELOAD = ("condorscope.problems.notices.preload",)
# Apprise's own 4 s would give up on a slow receiver that then takes the message, and so repeat it.
_SOCKET_SECONDS = 20.0
# A delivery that takes longer makes room for the next.
_PATIENCE_SECONDS = 5
_SHORTEST_CUT = 1900
_DIALECTS = {
    "NotifyEmail": Dialect.MAIL,
    **dict.fromkeys(("NotifyJSON", "NotifyForm", "NotifyXML"), Dialect.WEBHOOK),
    **dict.fromkeys(("NotifyMattermost", "NotifyDiscord", "NotifyZulip"), Dialect.MARKDOWN_CHAT),
}
# Apprise's words and the receiver's can quote a secret, so only these are passed on.
_CAUSES = {
    r"error=(\d{3})\b": "the receiver answered with HTTP status {}",
    r"\((53[045]), b": "the mail server refused the user or the password (code {})",
    r"\(([45]\d\d), b": "the mail server refused it with code {}",
    r"Connection refused": "the connection was refused",
    r"Name or service not known|resol(?:ve|ution)": "its host's name cannot be resolved",
    r"CERTIFICATE_VERIFY": "its certificate is not trusted",
    r"STARTTLS|\[SSL": "no TLS connection could be made",
    r"timed out": "it did not answer in time",
    r"unreachable|No route": "its host cannot be reached",
    r"no Email recipients": "it names no recipient",
    r"Connection": "the connection failed",
}


@dataclass(frozen=True)
class DeliveryAttempt:
    """How a delivery went."""

    # Why it failed, in words that hold no secret. None if it was delivered.
    failure: str | None
    # Hashes of the address's recipients or channels that have the message now.
    reached: tuple[str, ...] = ()


def _cause(logged: str) -> str:
    for pattern, words in _CAUSES.items():
        if found := re.search(pattern, logged):
            return words.format(*found.groups())
    return "the service did not take it"


def _prepare(service: Any, address: NoticeAddress, reached: set[str]) -> None:
    def hashed(target: object) -> str:
        return hashlib.sha256(repr(target).encode()).hexdigest()[:8]

    # A second try leaves out those whom the first one reached.
    service.is_delivered = lambda target, *_, **__: hashed(target) in reached
    service.mark_delivered = lambda target, *_, **__: reached.add(hashed(target))
    # A redirect would lose the message and look like success, or lead to a host that is not listed.
    service.redirects = False
    service.interpret_emojis = False
    if "cto=" not in address.url:
        service.socket_connect_timeout = _SOCKET_SECONDS
    if "rto=" not in address.url:
        service.socket_read_timeout = _SOCKET_SECONDS
    if address.recipient:
        service.targets, service.cc, service.bcc = [(False, address.recipient)], set(), set()


def _notify(service: Any, message: Message, public_url: str) -> bool:
    import apprise

    dialect = _DIALECTS.get(type(service).__name__, Dialect.CHAT)
    if dialect is Dialect.MARKDOWN_CHAT and service.resolve_format("text") != "text":
        # Apprise escapes it then.
        dialect = Dialect.CHAT
    body = text = harmless_text(message.text, dialect, public_url)
    body_format = apprise.NotifyFormat.TEXT
    if dialect is Dialect.MAIL and message.html and service.resolve_format("html") == "html":
        body, body_format = message.html, apprise.NotifyFormat.HTML
        # Apprise takes no text part. It would make one from the HTML, without links or columns.
        mail: Any = import_module(type(service).__module__)
        mail.convert_between = lambda *_, **__: text
    elif dialect is not Dialect.MAIL and len(text) > max(service.body_maxlen, _SHORTEST_CUT):
        rest = f"\n… The rest is too long to send. See {public_url}/"
        body = text[: max(service.body_maxlen, _SHORTEST_CUT) - len(rest) - 200] + rest
    in_memory = import_module("apprise.attachment.memory").AttachMemory
    files = [
        in_memory(content=each.content, name=each.name, mimetype=each.media_type)
        for each in (message.attachments if service.attachment_support else ())
    ]
    return bool(
        apprise.Apprise(service, asset=service.asset).notify(
            body,
            harmless_title(message.title, dialect),
            notify_type=message.tone,
            body_format=body_format,
            attach=files or None,
        )
    )


def send_here(
    address: NoticeAddress, message: Message, public_url: str, already: Collection[str] = ()
) -> DeliveryAttempt:
    """Sends a message from this process, which it may block. One thread at a time may call it."""
    if (service := apprise_service(address.url)) is None:
        return DeliveryAttempt("Apprise cannot use the address")
    reached, logger, heard = set(already), logging.getLogger("apprise"), BufferingHandler(10_000)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(heard)
    try:
        _prepare(service, address, reached)
        if _notify(service, message, public_url):
            return DeliveryAttempt(None)
        lines = (record.getMessage() for record in heard.buffer)
        faults = (line for line in lines if re.match("Failed|Socket Exc|.{,40}(error|no )", line))
        return DeliveryAttempt(_cause("\n".join(faults)), tuple(sorted(reached)))
    except Exception as fault:
        # Its message and its traceback could quote the address.
        return DeliveryAttempt(
            f"Apprise failed with {type(fault).__name__}", tuple(sorted(reached))
        )
    finally:
        logger.removeHandler(heard)


def send(
    workers: WorkerPool,
    address: NoticeAddress,
    message: Message,
    public_url: str,
    already: Collection[str] = (),
    is_failing: bool = False,
) -> DeliveryAttempt:
    """Sends a message now, in a worker. Addresses that are failing have a lane of their own."""
    try:
        return workers.call(
            send_here,
            *(address, message, public_url, already),
            deadline=DEADLINE_SECONDS,
            lane=Lane.FAILING if is_failing else Lane.HEALTHY,
            patience=None if is_failing else _PATIENCE_SECONDS,
        ).value
    except SourceError as error:
        failure = f"the delivery did not end ({error.failure.detail})"
        return DeliveryAttempt(failure, tuple(already))
