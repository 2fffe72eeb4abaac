"""How time, size and recall change from a thousand messages to a million."""
