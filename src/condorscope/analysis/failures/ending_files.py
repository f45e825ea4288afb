"""The endings of a range in temporary files, so that no process has to hold them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

# The first so many endings take little room, and are quicker to read as they are.
_WORTH_COMPRESSING = 250_000


@dataclass
class EndingFiles:
    """Tables of endings, each later than the one before. The server adds, and a worker reads."""

    folder: Path
    # How many endings each part has.
    sizes: list[int] = field(default_factory=list)

    def _path(self, part: int) -> str:
        return str(self.folder / f"{part}.arrow")

    def add(self, endings: pa.Table) -> None:
        """Appends a table that comes from `in_order_of_time`."""
        compression = "lz4" if sum(self.sizes) > _WORTH_COMPRESSING else None
        options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
        with pa.ipc.new_file(self._path(len(self.sizes)), endings.schema, options=options) as file:
            file.write_table(endings)
        self.sizes.append(len(endings))

    def read(self, part: int, names: Sequence[str]) -> pa.Table:
        """Reads some columns of one part."""
        with pa.OSFile(self._path(part)) as file:
            wanted = list(map(pa.ipc.open_file(file).schema.get_field_index, set(names)))
            options = pa.ipc.IpcReadOptions(included_fields=wanted, use_threads=False)
            return pa.ipc.open_file(file, options=options).read_all()

    def parts(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """Yields some columns of each part in turn."""
        return (self.read(part, names) for part in range(len(self.sizes)))
