"""Writes a reading for Node Exporter's textfile collector."""

import os
import tempfile
from pathlib import Path

from condorscope.model.errors import UserError
from condorscope.model.gpus import TEXTFILE
from condorscope.node.gpu.metrics import cards_named, exposition
from condorscope.node.gpu.reading import GpuReader
from condorscope.sources.files.sandbox import read_small


def write_textfile(reader: GpuReader, path: Path) -> None:
    """Reads the cards and replaces the file. After a failure the last good one stays, and ages."""
    path = path / TEXTFILE if path.is_dir() else path
    content = exposition(reader.machine, reader.read(cards_named(read_small(path))))
    partial = None
    try:
        # Its name does not end in .prom, so Node Exporter never reads half a file.
        descriptor, partial = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
        with open(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fchmod(descriptor, 0o644)
            os.fsync(descriptor)
        os.replace(partial, path)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Its folder must exist, and be writable."
        ) from None
    finally:
        if partial:
            Path(partial).unlink(missing_ok=True)
