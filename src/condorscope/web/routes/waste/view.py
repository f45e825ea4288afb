"""What the page of waste needs worked out."""

from condorscope.outputs.waste_units import UNITS

__all__ = ["UNITS"]
