"""Groups jobs or machines by any field or expression, and measures each group."""
