import time

import pytest

from condorscope.auth.accounts import Accounts, User
from condorscope.auth.sessions import end_sessions, login_of_session, start_session
from condorscope.settings.sections.sign_in import SignInSettings


@pytest.fixture
def accounts(embedded):
    own = Accounts(embedded.accounts, SignInSettings(session_days=1))
    for login in ("jo.é", "root"):
        own.set_user(login, User("a hash"))
    return own


def test_a_session_lasts_its_days_and_ends_on_signing_out(accounts, monkeypatch):
    cookie, now = start_session(accounts, "jo.é"), time.time()
    for hours, login in ((23, "jo.é"), (25, None), (0, "jo.é")):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + hours * 3600)
        assert login_of_session(accounts, cookie) == login
    end_sessions(accounts, "jo.é")
    assert login_of_session(accounts, cookie) is None


def test_no_other_text_is_a_session(accounts):
    own, others = start_session(accounts, "jo.é"), start_session(accounts, "root")
    renamed = others.partition(".")[0] + own[own.index(".") :]
    for cookie in (renamed, own[:-2], "", ".", "é.é.é", "_w.x.y", others.partition(".")[0]):
        assert login_of_session(accounts, cookie) is None
