"""What the page of waste needs worked out."""

from condorscope.analysis.jobs.waste_units import UNITS

__all__ = ["UNITS"]
