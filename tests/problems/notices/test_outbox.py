"""The outbox and its dispatcher, with a real SMTP server and a webhook."""

import json

import pytest

from condorscope.model.errors import LimitExceeded, StoreError
from condorscope.model.units.times import DAY
from condorscope.problems.notices.addresses import NoticeAddress
from condorscope.problems.notices.dispatch import DeliveryWorkers
from condorscope.problems.notices.message import Attachment, Message
from condorscope.problems.notices.outbox import Outbox
from tests.support.needs import eventually
from tests.support.notices import PUBLIC_URL, MemoryStore, Sender
from tests.support.receivers import SECRET, Webhook


def titled(title):
    return Message(title, "Text")


def test_a_key_is_sent_once_also_after_a_restart(store, smtp):
    address = NoticeAddress(smtp.url())
    report = Attachment("report.csv", b"a,b\n\xff", "text/csv")
    message = Message("Title", "Our own text", "<p>HTML</p>", (report,))
    first = Sender(store.problems, [address])
    assert first.outbox.put("key", address, message)
    assert not first.outbox.put("key", address, message)

    Sender(store.problems, [address]).deliver()
    third = Sender(store.problems, [address])
    assert not third.outbox.put("key", address, message)
    third.deliver()

    [mail] = smtp.mails
    assert (mail.title, mail.text, mail.html) == ("Title", "Our own text", "<p>HTML</p>")
    [file] = mail.message.iter_attachments()
    assert (file.get_filename(), file.get_payload(decode=True)) == ("report.csv", b"a,b\n\xff")


def test_notices_wait_in_order_while_the_receiver_is_down(webhook, caplog):
    store, address = MemoryStore(), NoticeAddress(webhook.url())
    sender = Sender(store, [address])
    webhook.status = 503
    for title in "first", "second":
        sender.outbox.put(title, address, titled(title))
        sender.clock.date += 1
    for _ in range(20):
        sender.deliver(after_seconds=1)

    # At once, and after pauses of 2, 4 and 8 s.
    assert len(webhook.paths) == 4
    [state] = sender.dispatcher.states()
    assert (state.waiting, state.failure) == (2, "the receiver answered with HTTP status 503")
    # pytest also hears Apprise's own logger, which passes nothing on to the server's log.
    logged = str([each.getMessage() for each in caplog.records if each.name != "apprise"])
    assert "HTTP status 503" in logged
    assert SECRET not in json.dumps(store.kinds) + logged + repr(state) + repr(address)

    webhook.status = 200
    sender.deliver(after_seconds=300)
    assert webhook.titles == ["first", "second"]
    assert sender.dispatcher.states()[0].failure is None


def test_an_address_that_hangs_delays_no_other(webhook):
    workers = DeliveryWorkers(PUBLIC_URL)
    with Webhook() as hanging:
        hanging.answering.clear()
        addresses = [NoticeAddress(hanging.url() + "?rto=200"), NoticeAddress(webhook.url())]
        sender = Sender(MemoryStore(), addresses, workers=workers)
        try:
            for address, receiver in zip(addresses, [hanging, webhook], strict=True):
                sender.outbox.put("key", address, titled("Title"))
                sender.dispatcher.step()
                eventually(lambda receiver=receiver: receiver.posts)
            assert sender.dispatcher.counts["failed"] == 0
            assert sender.outbox.is_waiting("key", addresses[0])
        finally:
            workers.close()


def test_a_refused_mailbox_neither_blocks_nor_repeats_for_the_others(smtp):
    address = NoticeAddress(smtp.url("gone@example.org,ada@example.org"))
    smtp.refused.add("gone@example.org")
    sender = Sender(MemoryStore(), [address])
    for title in "first", "second":
        sender.outbox.put(title, address, titled(title))
        sender.deliver(after_seconds=1)
    sender.deliver(after_seconds=300)
    assert [mail.title for mail in smtp.mails] == ["first", "second"]
    assert "550" in sender.dispatcher.states()[0].failure

    smtp.refused.clear()
    sender.deliver(after_seconds=300)
    assert [mail.recipients for mail in smtp.mails[2:]] == [["gone@example.org"]] * 2


def test_a_notice_that_is_always_refused_is_set_aside(smtp):
    address = NoticeAddress(smtp.url())
    sender = Sender(MemoryStore(), [address])
    smtp.most_bytes = 5000
    sender.outbox.put("large", address, Message("large", "x" * 10_000))
    for title in "second", "third":
        sender.clock.date += 1
        sender.outbox.put(title, address, titled(title))
    for _ in range(7):
        sender.deliver(after_seconds=300)
    assert [mail.title for mail in smtp.mails] == ["second", "third"]

    sender.deliver(after_seconds=7 * DAY)
    assert not sender.outbox.departure("large", address).is_delivered
    assert sender.dispatcher.counts["given_up"] == 1


def test_mail_to_a_user_goes_to_nobody_else_after_a_restart(smtp):
    store, server = MemoryStore(), NoticeAddress(smtp.url() + "&cc=boss@example.org")
    Sender(store).outbox.put("key", server.to("ada@example.org"), titled("Title"))
    sender = Sender(store)
    sender.outbox.add_addresses(lambda: [server])
    sender.deliver()
    assert [mail.recipients for mail in smtp.mails] == [["ada@example.org"]]


def test_an_urgent_notice_goes_out_once_while_the_store_is_down(webhook):
    store, address = MemoryStore(), NoticeAddress(webhook.url())
    sender, store.is_down = Sender(store, [address]), True
    with pytest.raises(StoreError):
        sender.outbox.put("digest", address, titled("digest"))
    for _ in range(2):
        sender.outbox.put("key", address, titled("urgent"), is_urgent=True)
        sender.deliver()
    store.is_down = False
    sender.deliver()
    assert not Outbox(store).put("key", address, titled("urgent"))
    assert webhook.titles == ["urgent"]


def test_it_is_bounded_and_keeps_room_for_urgent_notices():
    outbox, address = Outbox(MemoryStore()), NoticeAddress("json://127.0.0.1")
    for number in range(200):
        outbox.put(str(number), address, titled("Title"))
    with pytest.raises(LimitExceeded):
        outbox.put("more", address, titled("Title"))
    assert outbox.put("more", address, titled("Title"), is_urgent=True)


def test_keys_are_forgotten_after_100_days(webhook):
    address = NoticeAddress(webhook.url())
    sender = Sender(MemoryStore(), [address])
    sender.outbox.put("key", address, titled("Title"))
    sender.deliver()
    for days, is_known in (99, True), (2, False):
        sender.clock.date += days * DAY
        for part in range(256):
            sender.outbox.forget_old_keys(part)
        assert bool(sender.outbox.departure("key", address)) == is_known


def test_a_redirect_is_not_followed(webhook):
    webhook.status, sender = 302, Sender(MemoryStore())
    attempt = sender.dispatcher.send_now(NoticeAddress(webhook.url()), titled("Title"))
    assert (webhook.paths, "302" in attempt.failure) == ([f"/{SECRET}"], True)
