"""Reads the collectors: slots, daemons, and what matchmaking depends on."""
