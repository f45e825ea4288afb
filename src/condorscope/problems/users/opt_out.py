"""The signed link in a user's mail, with which they stop such mail without an account."""

import secrets
import time
from hashlib import sha256
from typing import Literal, NamedTuple

from itsdangerous import BadData, URLSafeSerializer

from condorscope.model import pages
from condorscope.model.errors import NotFound
from condorscope.store.records import ProblemStore


class OptOut(NamedTuple):
    """What a link stops: the advice for an owner, or a subscription by its id."""

    kind: Literal["advice", "subscription"]
    name: str


class OptOuts:
    """Makes and checks the links, and keeps who wants no advice."""

    def __init__(self, store: ProblemStore) -> None:
        self._store = store
        self._signing_keys: list[str] = []

    def _stored_keys(self) -> list[str]:
        return list(self._store.link_keys.load().values())

    @staticmethod
    def _serializer(keys: list[str]) -> URLSafeSerializer:
        return URLSafeSerializer(keys, "opt out", signer_kwargs={"digest_method": sha256})

    def link(self, opt_out: OptOut) -> str:
        """The address of the page that asks to confirm, without the server's own."""
        if not (keys := self._signing_keys or self._stored_keys()):
            # Two servers may each make one. Both are kept, and either's signature holds.
            self._store.link_keys.save(secrets.token_hex(4), key := secrets.token_hex(32))
            keys = [key]
        self._signing_keys = keys
        # In hex, so that no chat or mail program takes a part of it for markup.
        return pages.with_query(
            "/unsubscribe", key=self._serializer(keys).dumps(opt_out).encode().hex()
        )

    def read(self, key: str) -> OptOut:
        """What a link's key stands for. It raises NotFound unless this store signed it."""
        try:
            if keys := self._stored_keys():
                return OptOut(*self._serializer(keys).loads(bytes.fromhex(key)))
        except (BadData, ValueError):
            pass
        raise NotFound("This link is not whole. Copy all of it from the message.")

    def owners(self) -> set[str]:
        """The job owners who want no advice."""
        return set(self._store.advice_opt_outs.load())

    def set_advice(self, owner: str, is_wanted: bool) -> None:
        self._store.advice_opt_outs.save(owner, None if is_wanted else time.time())
