"""A backend over a store and scripted pools, with no server."""

from dataclasses import replace

from condorscope.analysis.backend import Backend
from condorscope.collect.snapshot import StoreState
from condorscope.settings.schema import Settings
from tests.support.ads import snapshot_of


def backend_of(store, settings=None, **pools):
    snapshot = replace(snapshot_of(**pools), store=StoreState(store.history.ledger, None))
    return Backend(Settings(**settings or {}), store, None, lambda: snapshot)
