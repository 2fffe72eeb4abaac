"""Adds the file and the line to a reader's exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager

from memchat.errors import InputError
from memchat.formats.source import Source


class SourceError(InputError):
    """An error whose message already has its location."""


@contextmanager
def wrap_source_errors(source: Source) -> Iterator[None]:
    """Convert any exception into an `InputError` that names the file and the line."""
    source.context.current = source
    try:
        yield
    except SourceError:
        raise
    except Exception as error:
        location = (source.context.current or source).location
        raise SourceError(f"{location}: {describe_error(error)}") from error


def describe_error(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if isinstance(error, ValueError | InputError):
        return str(error)
    return f"the file is corrupted or has an unexpected structure ({type(error).__name__}: {error})"
