"""Public benchmarks, run through the public API."""
