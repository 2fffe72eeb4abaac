"""Readers and generators of labelled conversations."""
