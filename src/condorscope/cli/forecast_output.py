"""Prints forecasts with their grounds."""

from collections.abc import Sequence

from condorscope.analysis.forecasts.answer import NEEDS_SERVER, Forecast
from condorscope.cli.terminal import print_section, wrapped

_WIDTH = 78


def print_forecasts(forecasts: Sequence[Forecast], lacks_server: bool = False) -> None:
    """`lacks_server` says that there would be some to ask for, if a server had been asked."""
    texts = [str(each) for each in forecasts] or [NEEDS_SERVER] * lacks_server
    print_section("When", [line for text in texts for line in wrapped(text, _WIDTH)])
