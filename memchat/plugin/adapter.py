"""The entry point of an adapter, and the error for its missing dependencies."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import requires
from typing import Concatenate

from memchat.extensions import MissingExtra
from memchat.plugin.bridge import Bridge


@dataclass(frozen=True)
class Adapter:
    """The object of a `memchat.adapters` entry point.

    `memchat run` calls `run(bridge)`, which blocks. `serve` and `mcp` add keyword arguments.
    """

    summary: str
    run: Callable[Concatenate[Bridge, ...], None] | None = None


@contextmanager
def needs_extra(extra: str, distribution: str = "memchat") -> Iterator[None]:
    """Wraps a framework's imports. A missing module raises an error with the pip command."""
    try:
        yield
    except ModuleNotFoundError as error:
        # The extra's own packages, since "memchat[extra]" is on no index.
        lines = (line.replace('"', "'").partition(";") for line in requires(distribution) or [])
        packages = [name.strip() for name, _, marker in lines if f"extra == '{extra}'" in marker]
        command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        raise MissingExtra(
            f"{distribution}'s {extra!r} extra is not installed (no {error.name}); run: {command}"
        ) from None
