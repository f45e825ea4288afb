"""Puts files into a store, and reads back what it holds."""

from condorscope.collect.history.importing import Importer, IntoStore, files_under
from condorscope.collect.intake import AdIntake
from condorscope.store.query import Order, Selection


def import_paths(store, *paths):
    return Importer(IntoStore(store), AdIntake()).run(files_under(paths))


def import_text(store, content, name="file"):
    path = store.folder.path.parent / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return import_paths(store, path)


def stored(store, selection=None):
    with store.jobs.select(selection or Selection()) as selected:
        return selected.page(Order("job_id", descending=False), 100_000).to_pylist()


def ids(store, selection=None):
    return [job["job_id"] for job in stored(store, selection)]
