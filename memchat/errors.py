class MemChatError(Exception):
    """An expected failure. Its message is one line, suitable for end users."""


class InputError(MemChatError):
    """The input was rejected and nothing changed. The store remains usable."""
