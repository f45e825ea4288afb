import pytest

from tests.support.problems import Calendar


@pytest.fixture
def calendar(monkeypatch):
    return Calendar(monkeypatch)
