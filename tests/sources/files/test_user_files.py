import os

import pytest

from condorscope.model.errors import Forbidden
from condorscope.sources.files import log_pages
from condorscope.sources.files.log_pages import read_log
from condorscope.sources.files.user_files import OwnerFiles, OwnFiles


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/out").write_text("mine\n")
    (tmp_path / "home-of-another").write_text("secret\n")
    (tmp_path / "home/link").symlink_to(tmp_path / "home-of-another")
    (tmp_path / "home/up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "home/pipe")
    return tmp_path / "home"


def files_of(home, uid=None, **more):
    return OwnerFiles("alice", (home,), accounts={"alice": str(uid or os.getuid())}, **more)


def test_an_owners_file_is_read_also_by_its_windows_path(home):
    files = files_of(home, mounts={"C:\\Users\\alice": home})
    assert read_log(files, f"{home}/out", None, None).text == "mine\n"
    assert read_log(files, "c:\\users\\ALICE\\out", None, None).text == "mine\n"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("../home-of-another", "not under a folder"),
        ("../absent", "not under a folder"),
        ("link", "not under a folder"),
        ("up/home-of-another", "not under a folder"),
        ("pipe", "not a regular file"),
        (".", "not a regular file"),
    ],
)
def test_nothing_else_is(home, name, said):
    with pytest.raises(Forbidden, match=said):
        files_of(home).open(f"{home}/{name}")


def test_another_owners_file_an_unknown_owner_and_no_folders(home):
    for files, said in (
        (files_of(home, os.getuid() + 1), "does not belong to alice"),
        (OwnerFiles(str(os.getuid()), (home,)), "has no account"),
        (OwnerFiles("root", ()), "files.folders"),
    ):
        with pytest.raises(Forbidden, match=said):
            files.open(f"{home}/out")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_pages_from_the_tail_and_a_search_cover_each_line_once(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(log_pages, "PAGE_BYTES", 100)
    monkeypatch.setattr(log_pages, "_SEARCH_BYTES", 100)
    lines = [f"line {n} é{' ERROR' * (n % 7 == 0)}" for n in range(90)]
    (path := tmp_path / "log").write_text("\n".join(lines) + "\n", encoding)
    pages = [read_log(OwnFiles(), str(path), None, None)]
    while pages[0].start:
        pages.insert(0, read_log(OwnFiles(), str(path), pages[0].start, None))
    assert "".join(page.text for page in pages).splitlines() == lines
    hits = read_log(OwnFiles(), str(path), None, "error").hits
    assert [hit.line for hit in hits] == lines[::7][::-1]
    assert read_log(OwnFiles(), str(path), hits[3].end, None).text.endswith(hits[3].line + "\n")
