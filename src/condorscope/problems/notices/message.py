"""What is sent, whatever the service."""

from dataclasses import dataclass
from typing import Literal

# Services show it as a colour or an icon.
Tone = Literal["info", "success", "warning", "failure"]


@dataclass(frozen=True)
class Attachment:
    """A file to go with a message, where the service takes files."""

    name: str
    content: bytes
    media_type: str


@dataclass(frozen=True)
class Message:
    """A title and plain text, which delivery makes harmless for each service.

    Pass each value from an ad through `text.one_line`, so that it cannot pose as further lines.
    `html` is used for mail alone and is sent as it is, so make it with `mail.render_mail`.
    """

    title: str
    text: str
    html: str | None = None
    attachments: tuple[Attachment, ...] = ()
    tone: Tone = "info"
