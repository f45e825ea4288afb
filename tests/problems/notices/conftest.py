import pytest

from tests.support.receivers import MailServer, Webhook


@pytest.fixture
def smtp():
    with MailServer() as server:
        yield server


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server
