"""The manual's tutorials are followed word for word, and must print what their pages show."""

from pathlib import Path

import pytest

from tests.support.needs import eventually, free_port, program
from tests.support.pool import AP1
from tests.support.receivers import MailServer
from tests.support.tutorial import Reader, is_as_shown

DOCS = Path(__file__).parents[2] / "docs"
QUICK = "SCHEDD_INTERVAL = 1\nSCHEDD_MIN_INTERVAL = 1\nPOLLING_INTERVAL = 1\n"


@pytest.mark.timeout(900)
def test_both_tutorials_go_as_their_pages_say(new_pool, tmp_path, monkeypatch):
    """The admin's page shows the pool as the researcher has left it."""
    program("curl", "curl")
    for name in ("CONDORSCOPE_CONFIG", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    with new_pool(QUICK) as pool, MailServer() as relay:
        places = {
            "127.0.0.1:9888": f"127.0.0.1:{free_port()}",
            "mail.example.org:25": f"127.0.0.1:{relay.port}",
        }
        with Reader(pool, tmp_path / "home", places) as reader:
            reader.follow(DOCS / "tutorial-researcher.md")
            ads = pool.history(AP1, "ClusterId", "Args", "ExitCode")
            assert sorted((ad["ClusterId"], ad["Args"], ad["ExitCode"]) for ad in ads) == [
                *((1, "eats", 3), (1, "north", 0), (1, "south", 0), (1, "west", 0)),
                *((2, "east", 0), (3, "north", 0)),
            ]

            # The next step silences the problem, which would also stop a mail that is still due.
            mail_comes = {"condorscope problems": lambda: eventually(lambda: relay.mails)}
            reader.follow(DOCS / "tutorial-admin.md", after=mail_comes)
            assert [mail.title for mail in relay.mails] == [f"node02 is missing [{pool.address}]"]


@pytest.mark.parametrize(
    ("printed", "matches"),
    [
        ("4 jobs, in 12 s\nNext: why 3.0\n", True),
        ("4 jobs,\n in 1 min 3 s\nmore\nNext: why 3.0", True),
        ("5 jobs, in 2 s\nNext: why 3.0\n", False),
        ("4 jobs, in 2 s\nNext: why 3.0\nand an error\n", False),
        ("", False),
    ],
)
def test_only_times_and_line_breaks_may_differ_from_a_page(printed, matches):
    assert bool(is_as_shown(printed, "4 jobs, in 2 s\n...\nNext: why 3.0\n")) == matches
