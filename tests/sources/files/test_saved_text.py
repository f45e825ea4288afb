import pytest

from condorscope.sources.files.saved_text import decode_saved

TEXTS = [
    "site,institution\r\nUdeM,Université de Montréal\r\n",
    '"kind";"name";"Latitude (°)"\n"site";"x";"47.37° N";"";"";"";"";"";"";"";"";""\n',
    '[sites."São Paulo"]\n',
    "a,b\n" * 60_000 + "x,O\N{RIGHT SINGLE QUOTATION MARK}Brien\n",
]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
@pytest.mark.parametrize(
    "encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_a_few_accents_read_the_same_in_each_encoding(text, encoding):
    assert decode_saved(text.encode(encoding)) == text


def test_an_empty_file_and_a_binary_one_raise_nothing():
    assert decode_saved(b"") == ""
    assert decode_saved(b"\0\x81\xff\0\0\1").startswith("\0")
