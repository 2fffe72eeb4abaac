"""Stores the messages that a format reads, without duplicates or forgotten messages."""
