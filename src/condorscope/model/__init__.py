"""Turns ads into typed rows. Each formula lives here, once. No I/O."""
