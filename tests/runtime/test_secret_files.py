import pytest

from condorscope.runtime.secret_files import read_password


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_secret_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "secret").write_bytes("se cret-é\r\n".encode(encoding))
    assert read_password(tmp_path / "secret") == "se cret-é"
