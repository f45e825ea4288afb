"""A longer message made of blocks, so that its text and its HTML always say the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from condorscope.problems.notices.mail import render_mail
from condorscope.problems.notices.message import Attachment, Message, Tone
from condorscope.problems.notices.text import one_line

_LONGEST_PARAGRAPH, _LONGEST_CELL = 1000, 60


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    kind: ClassVar[str] = "heading"
    words: str


@dataclass(frozen=True)
class Paragraph:
    """Sentences on one line. What stands between backticks is shown as code."""

    kind: ClassVar[str] = "paragraph"
    words: str
    is_warning: bool = False

    @property
    def line(self) -> str:
        return one_line(self.words, _LONGEST_PARAGRAPH)


@dataclass(frozen=True)
class CodeLines:
    """Lines to be copied, as into a submit file."""

    kind: ClassVar[str] = "code"
    lines: Sequence[str]


@dataclass(frozen=True)
class Figures:
    """A table whose first column names each row, and whose others are figures."""

    kind: ClassVar[str] = "table"
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @property
    def cells(self) -> list[list[str]]:
        return [[one_line(cell, _LONGEST_CELL) for cell in row] for row in self.rows]


@dataclass(frozen=True)
class PageLink:
    """A link to one of the server's pages. `path` lacks the server's own address."""

    kind: ClassVar[str] = "link"
    words: str
    path: str


LetterBlock = Heading | Paragraph | CodeLines | Figures | PageLink


def _aligned(table: Figures) -> Iterator[str]:
    rows = [list(table.header), *table.cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        padded = (cell.rjust(width) for cell, width in zip(figures, widths[1:], strict=True))
        yield "  ".join(("", name.ljust(widths[0]), *padded))


@dataclass(frozen=True)
class Letter:
    """A title and blocks. Any of their words may come from an ad."""

    title: str
    blocks: Sequence[LetterBlock]
    tone: Tone = "info"
    # The link with which its reader stops such messages.
    stop: PageLink | None = None

    def text(self, public_url: str | None) -> str:
        """The blocks as plain text. With no `public_url`, links are left out."""
        lines: list[str] = []
        for block in self.blocks:
            if isinstance(block, Heading):
                lines += "", one_line(block.words)
            elif isinstance(block, Paragraph):
                lines.append("  " * bool(lines) + block.line)
            elif isinstance(block, CodeLines):
                lines += (f"    {one_line(line)}" for line in block.lines)
            elif isinstance(block, Figures):
                lines += _aligned(block)
            elif public_url:
                lines.append(f"  {block.words}: {public_url}{block.path}")
        if self.stop and public_url:
            lines += "", f"{self.stop.words}: {public_url}{self.stop.path}"
        return "\n".join(lines).lstrip("\n") + "\n"

    def message(self, public_url: str, attachments: Sequence[Attachment] = ()) -> Message:
        html = render_mail("letter.html", title=self.title, public_url=public_url, letter=self)
        title, text = one_line(self.title), self.text(public_url)
        return Message(title, text, html, tuple(attachments), self.tone)
