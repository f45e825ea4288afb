"""The mosaic, the list of machines and one machine."""
