"""G: stores messages, and maintains the inverted index that O searches."""
