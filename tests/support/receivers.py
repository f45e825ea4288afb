"""A real SMTP server and a webhook on loopback, which keep what they are sent."""

import email
import email.policy
import json
import socket
import threading
from dataclasses import dataclass
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

# It is part of the webhook's address, so that a test can look for it where it must not be.
SECRET = "s3cret-t0ken"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass(frozen=True)
class ReceivedMail:
    recipients: list[str]
    message: EmailMessage

    @property
    def title(self) -> str:
        return str(self.message["Subject"])

    @property
    def text(self) -> str:
        return self.message.get_body(["plain"]).get_content()

    @property
    def html(self) -> str:
        return self.message.get_body(["html"]).get_content()


class _Receiver:
    """It runs inside a `with` block, and can be stopped and started again on the same port."""

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class MailServer(_Receiver):
    """Takes mail for everyone but the mailboxes in `refused`."""

    def __init__(self):
        self.port, self._controller = _free_port(), None
        self.mails: list[ReceivedMail] = []
        self.refused: set[str] = set()
        self.most_bytes = 10**8

    def url(self, to="admin@example.org") -> str:
        return f"mailto://127.0.0.1:{self.port}?from=scope@example.org&to={to}"

    def start(self):
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=30
        )
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if len(envelope.content) > self.most_bytes:
            return "552 Too large"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append(ReceivedMail(list(envelope.rcpt_tos), message))
        return "250 OK"


class Webhook(_Receiver):
    """Keeps the JSON of each POST that it takes in `posts`, and each path in `paths`.

    It answers with `status`, and only while `answering` is set.
    """

    def __init__(self):
        self.port, self._server, self.status = _free_port(), None, 200
        self.posts: list[dict] = []
        self.paths: list[str] = []
        self.answering = threading.Event()
        self.answering.set()

    def url(self, scheme="json") -> str:
        return f"{scheme}://127.0.0.1:{self.port}/{SECRET}"

    @property
    def titles(self) -> list[str]:
        return [post["title"] for post in self.posts]

    def start(self):
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                status = webhook.status
                webhook.paths.append(self.path)
                if body and status == 200:
                    webhook.posts.append(json.loads(body))
                webhook.answering.wait(120)
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.send_header("Content-Length", "2")
                self.end_headers()
                self.wfile.write(b"ok")

            def do_GET(self):
                self.do_POST()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.handle_error = lambda *_: None
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self.answering.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
