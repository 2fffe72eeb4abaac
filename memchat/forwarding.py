"""The text of a forwarded message, as imports and live adapters store it."""

_PREFIX = "Forwarded message. "


def format_forwarded_text(text: str, author: str | None = None) -> str:
    """Attribute `text` to its `author`, if known, so that its "I" is not the forwarder.

    The message's speaker stays the forwarder, whose own comment goes on the line above. The reader
    depends on this wording: it takes "Name: text" for a turn by that person.
    """
    return f"{_PREFIX}{author or 'Someone'}: {text.strip()}"


def contains_forwarded_text(text: str) -> bool:
    return any(line.startswith(_PREFIX) for line in text.splitlines())
