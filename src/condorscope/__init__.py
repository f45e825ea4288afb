"""A monitor for HTCondor pools."""

__version__ = "0.1.0"
