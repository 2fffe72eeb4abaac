"""Time expressions: found by a grammar, and resolved against the time of their message."""
