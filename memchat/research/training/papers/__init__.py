"""Trains the papers' networks."""
