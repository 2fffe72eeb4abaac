"""Compares MemNN and MemN2N with their papers' results."""
