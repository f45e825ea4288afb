import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.sources.files.decoding import DamagedFile, clean_chunks


class Trickle(io.BytesIO):
    """Gives a few bytes at a time, as a pipe may."""

    def read(self, size=-1):
        return super().read(7)


@given(
    lines=st.lists(st.text('ab= "é漢😀'), max_size=8),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    zipped=st.booleans(),
)
def test_every_way_of_saving_reads_as_clean_text(lines, encoding, line_end, zipped):
    lines = ['GlobalJobId = "ap#1.0#1"', *lines]
    saved = line_end.join(lines).encode(encoding)
    read = b"".join(clean_chunks(Trickle(gzip.compress(saved) if zipped else saved)))
    assert read == "\n".join(lines).encode()


def test_stray_bytes_become_escapes_and_padding_goes():
    assert b"".join(clean_chunks(io.BytesIO(b"Owner = caf\xe9\n\0\0\x1a"))) == b"Owner = caf\\xe9\n"


def test_a_cut_gzip_file_gives_its_start_and_then_says_so():
    text = "".join(f"A = {n}\n" for n in range(9000)).encode()
    read = []
    with pytest.raises(DamagedFile, match="cut off"):
        read.extend(clean_chunks(io.BytesIO(gzip.compress(text)[:-500])))
    assert len(b"".join(read)) > len(text) / 2
    assert text.startswith(b"".join(read))


def test_joined_gzip_files_read_as_one_and_junk_after_them_is_named():
    parts = [b"A = 1\n" * 300_000, b"B = 2\n"]
    joined = b"".join(gzip.compress(part) + b"\0" * 9 for part in parts)
    assert b"".join(clean_chunks(Trickle(joined))) == b"".join(parts)
    read = []
    with pytest.raises(DamagedFile, match="damaged"):
        read.extend(clean_chunks(io.BytesIO(joined + b"junk")))
    assert b"".join(read) == b"".join(parts)


def test_a_small_gzip_file_that_fails_its_checksum_gives_no_figure():
    altered = gzip.compress(b"RequestCpus = 1\n" * 9, 0).replace(b"= 1", b"= 7", 1)
    read = []
    with pytest.raises(DamagedFile, match="damaged"):
        read.extend(clean_chunks(io.BytesIO(altered)))
    assert b"".join(read) == b""
