"""How long `condorscope gpu` takes to start: `uv run python -m benchmarks.gpu_start`."""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import Results, seconds_of
from tests.support.gpus import Driver


def main() -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        driver = Driver(Path(folder, "driver"))
        # The real module is then imported, as on a worker. With no driver it falls back.
        (driver.folder / "pynvml.py").unlink()
        for figure, arguments in (
            ("gpu --help", ["--help"]),
            ("gpu --textfile, with a stand-in nvidia-smi", ["--textfile", folder]),
        ):
            seconds = statistics.median(
                seconds_of(partial(driver.gpu, *arguments)) for _ in range(21)
            )
            results.report(figure, f"{1000 * seconds:.0f} ms", "under 300 ms", seconds < 0.3)
    return results.missed


if __name__ == "__main__":
    sys.exit(main())
