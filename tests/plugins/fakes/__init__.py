"""Fakes for the platforms, on loopback, with a common interface for conversations."""
