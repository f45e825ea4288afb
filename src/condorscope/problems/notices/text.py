"""Keeps text from ads as text: it adds no header, markup or mention to a notice."""

import re
from enum import Enum, auto

# It cannot be seen, and keeps a service from reading the signs around it as one.
_BREAK = "\u200b"
# Control characters, other ends of lines, those that reorder text, and halves of characters.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A name such as slot1@node7 is no mention, and stays fit to be copied.
_MENTION = re.compile(r"(?<![^\W_])@(?=\S)|@(?=everyone|here|channel|all\b|room\b)", re.IGNORECASE)
_TAG_OR_LINK = re.compile(r"<(?=[\w!@#/])|\](?=[(\[:])|&(?=#?\w+;)")
_BARE_LINK = re.compile(r":(?=//)|\bwww(?=\.)", re.IGNORECASE)
_MARKDOWN = re.compile(r"[\\`*_~|\[\]<>#$]")


class Dialect(Enum):
    """What a service makes of plain text."""

    MAIL = auto()
    # A program reads it, and may pass it on to a chat.
    WEBHOOK = auto()
    # It finds mentions and links. Apprise escapes the markup that it knows the service to read.
    CHAT = auto()
    # It also reads Markdown in what Apprise sends as plain text.
    MARKDOWN_CHAT = auto()


def printable_lines(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def one_line(value: object, longest: int = 400) -> str:
    """Makes a value from an ad one line of limited length."""
    line = " ".join(printable_lines(str(value)).split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def _broken(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(rf"\g<0>{_BREAK}", text)


def _inert(text: str, dialect: Dialect) -> str:
    text = _broken(_TAG_OR_LINK, _broken(_MENTION, text))
    if dialect is not Dialect.WEBHOOK:
        text = _broken(_BARE_LINK, text)
    return _MARKDOWN.sub(r"\\\g<0>", text) if dialect is Dialect.MARKDOWN_CHAT else text


def harmless_text(text: str, dialect: Dialect, public_url: str) -> str:
    """Makes a whole text safe for a service. Only links to our own pages stay links in a chat."""
    text = printable_lines(text)
    if dialect is Dialect.MAIL:
        return text
    own_link = rf"((?<!\S){re.escape(public_url)}/[A-Za-z0-9_/%.:?=&#~+@-]*(?!\S))"
    return "".join(
        part.replace("@", "%40") if number % 2 else _inert(part, dialect)
        for number, part in enumerate(re.split(own_link, text))
    )


def harmless_title(title: str, dialect: Dialect) -> str:
    line = one_line(title, 180)
    # A mail program decodes =?utf-8?...?= in a subject, into any characters at all.
    return line.replace("=?", "= ?") if dialect is Dialect.MAIL else _inert(line, dialect)
