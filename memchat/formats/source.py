"""A file to import, on disk or in an archive. It can be read any line_number of times."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from io import TextIOWrapper
from pathlib import PurePath
from typing import IO

HEAD_CHARACTERS = 64 * 1024
MAX_LINE_CHARACTERS = 10_000_000
_LINES_PER_PROGRESS_REPORT = 2_000

LineLocation = int | Callable[[], str] | None  # a callable defers an expensive lookup


@dataclass
class ReadContext:
    """Options and state shared by the sources of one import."""

    encoding: str = "utf-8-sig"
    date_order: str | None = None
    on_read: Callable[[Source, int], None] = lambda source, position: None
    current: Source | None = None  # the source that an error is attributed to
    last_head: tuple[Source, str] | None = None  # one entry, to bound memory


@dataclass(eq=False)
class Source:
    path: PurePath  # for an archive member, prefixed with the archive's path
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    context: ReadContext = field(default_factory=ReadContext)
    members: list[Source] | None = None  # every file of an archive or a directory
    line: LineLocation = None  # the reader's position

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def location(self) -> str:
        if self.line is None:
            return str(self.path)
        return f"{self.path}, {self.line() if callable(self.line) else f'line {self.line}'}"

    @property
    def head(self) -> str:
        """The start of the file, with invalid bytes escaped. Empty if it has `members`."""
        if self.members is not None:
            return ""
        if not self.context.last_head or self.context.last_head[0] is not self:
            with self._open_text() as (text, _):
                self.context.last_head = self, text.read(HEAD_CHARACTERS)
        return self.context.last_head[1]

    @property
    def is_binary(self) -> bool:
        """True for UTF-16 decoded as UTF-8, too. A few stray NUL bytes are tolerated."""
        return self.head.count("\0") > max(2, len(self.head) / 500)

    def lines(self) -> Iterator[str]:
        """Yield each line with its terminator, and update `line`."""
        with self._open_text() as (text, stream):
            for line_number, line in enumerate(
                iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1
            ):
                self.line = line_number
                if len(line) == MAX_LINE_CHARACTERS:
                    raise ValueError(f"the line is over the limit of {len(line):,} characters")
                if not line.isascii():
                    self._check_encoding(line, line_number)
                if line_number % _LINES_PER_PROGRESS_REPORT == 0:
                    self.context.on_read(self, stream.tell())
                yield line

    def iter_chunks(self) -> Iterator[str]:
        """Yield fixed-size chunks, for files with unbounded line length."""
        with self._open_text() as (text, stream):
            line_number = 1
            while chunk := text.read(HEAD_CHARACTERS):
                self._check_encoding(chunk, line_number)
                line_number += chunk.count("\n")
                self.context.on_read(self, stream.tell())
                yield chunk

    @contextmanager
    def _open_text(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        if self.members is not None:
            raise ValueError("the format requires a single file, not an archive or a directory")
        self.context.current = self
        with self.open() as stream:
            # Invalid bytes are escaped, so that the error can name their line.
            yield (
                TextIOWrapper(stream, self.context.encoding, "surrogateescape", newline=""),
                stream,
            )

    def _check_encoding(self, text: str, first_line: int) -> None:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            self.line = first_line + text.count("\n", 0, error.start)
            raise ValueError(describe_encoding_error(self.context)) from None


def describe_encoding_error(context: ReadContext) -> str:
    name = context.encoding.removesuffix("-sig").upper()
    return (
        f"this is not {name} text; save it as UTF-8, or specify its encoding, "
        "as in --encoding cp1252 or --encoding utf-16"
    )
