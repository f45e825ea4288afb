import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
    assert decode_saved(text.encode(encoding)).text == text


def test_an_empty_file_and_a_binary_one_raise_nothing():
    assert decode_saved(b"").text == ""
    assert decode_saved(b"\0\x81\xff\0\0\1").text.startswith("\0")


WESTERN = ["Université de Montréal", "Universität Zürich", "São Paulo", "Tromsø", "A Coruña"]
CENTRAL = [
    "Uniwersytet Łódzki",
    "Západočeská univerzita",
    "Győr",
    "Sveučilište",
    "Śląska",
]
LEGACY = {"cp1252": WESTERN, "mac-roman": WESTERN, "cp1250": CENTRAL, "iso-8859-2": CENTRAL}


def sheet_of(institutions):
    return "site,institution\n" + "".join(f"S{n},{name}\n" for n, name in enumerate(institutions))


@pytest.mark.parametrize("encoding", LEGACY)
def test_a_sheet_from_a_mac_or_from_central_europe_is_read(encoding):
    text = sheet_of(LEGACY[encoding])
    assert decode_saved(text.encode(encoding)).text == text


@settings(max_examples=60)
@given(st.sampled_from(list(LEGACY)), st.sets(st.integers(0, 4), min_size=1, max_size=2))
def test_no_accent_is_garbled_in_silence(encoding, chosen):
    text = sheet_of(LEGACY[encoding][n] for n in chosen)
    saved = decode_saved(text.encode(encoding))
    assert saved.text == text or "save it as UTF-8" in saved.doubt.message


@pytest.mark.parametrize("stray", [b"\xa0", b"\x92", b"\xe9", b"\xff"])
def test_a_stray_byte_is_named_and_spoils_nothing_else(stray):
    text = sheet_of([*WESTERN, *CENTRAL])
    saved = decode_saved(text.encode() + b"X,a" + stray + b"b\n")
    assert (saved.text, saved.doubt.line) == (text + "X,a\N{REPLACEMENT CHARACTER}b\n", 12)
