"""Finds the exports in a file, a directory or an archive, and the format of each."""

import mimetypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath

from memchat import extensions
from memchat.errors import InputError
from memchat.formats import Format, Source, archives, json_stream
from memchat.formats.errors import wrap_source_errors
from memchat.formats.source import describe_encoding_error

type Export = tuple[str, Source]  # the format's name, and the source to read with it

MAX_REPORTED_ERRORS = 20

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TEXT_SUFFIXES = (*_JSON_SUFFIXES, ".txt", ".text", ".md", ".markdown", ".csv", ".tsv")
_HINTS = {".html": "; export the chat as JSON instead", ".xlsx": "; save the sheet as CSV"}


@dataclass
class _ScanResult:
    exports: list[Export] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    ignored_count: int = 0

    @contextmanager
    def collect_errors(self, source: Source) -> Iterator[None]:
        """Record an unreadable file, so that it does not prevent importing the others."""
        try:
            with wrap_source_errors(source):
                yield
        except InputError as error:
            self.errors.append(error)


class FormatDetector:
    def __init__(self, format_name: str | None, stack: ExitStack) -> None:
        """`format_name` overrides detection. `stack` keeps the archives open."""
        self._format_name, self._stack = format_name, stack
        self.notes: list[str] = []
        self.formats: dict[str, type[Format]] = {}
        entry_points = extensions.find_entry_points(extensions.FORMATS)
        if format_name is not None and format_name not in entry_points:
            names = ", ".join(entry_points)
            raise InputError(f"there is no format {format_name!r}; there are: {names}")
        for name in entry_points if format_name is None else [format_name]:
            try:
                loaded = extensions.load_entry_point(entry_points[name])
                if not (isinstance(loaded, type) and issubclass(loaded, Format)):
                    raise extensions.BrokenExtension(f"the plugin {name!r} is not a Format")
                self.formats[name] = loaded
            except extensions.BrokenExtension as error:
                if format_name:
                    raise
                self.notes.append(f"Left out: {error}.")

    def find_exports(self, source: Source) -> list[Export]:
        result = _ScanResult()
        with wrap_source_errors(source):
            if source.members is None and not archives.is_archive(source):
                return [(self._require_format(source), source)]
            self._scan_container(source, None, 0, result)
        if not result.exports:
            if result.errors:
                raise result.errors[0]
            raise InputError(
                f"{source.path}: nothing in it is in a format that memchat reads; HTML is not one"
            )
        self.notes += [f"Not read: {error}." for error in result.errors[:MAX_REPORTED_ERRORS]]
        if other_count := result.ignored_count + len(result.errors[MAX_REPORTED_ERRORS:]):
            self.notes.append(f"Other files in {source.path.name}, not read: {other_count:,}.")
        return result.exports

    def _require_format(self, source: Source) -> str:
        if not source.size:
            raise ValueError("the file is empty")
        if name := self._format_name or self._detect_format(source):
            return name
        _check_text_file(source)
        hint = _HINTS.get(source.suffix, f"; --format takes {', '.join(self.formats)}")
        raise ValueError(f"this is in no format that memchat recognises{hint}")

    def _scan_container(
        self, source: Source, budget: archives.ArchiveBudget | None, depth: int, result: _ScanResult
    ) -> None:
        if is_archive := source.members is None:
            budget = budget or archives.ArchiveBudget(source.size)
            source = archives.open_archive(source, budget, depth, self._stack)
        candidates = list(self._classify_tree(source))
        attachments, export_directories = self._find_attachments(candidates)
        if is_archive and any(
            self._is_app_format(name) and member.path.parent == source.path
            for name, member in candidates
        ):
            export_directories.add(source.path)
        for name, member in candidates:
            paths = (member.path, *member.path.parents)
            if not attachments.isdisjoint(paths):
                result.ignored_count += 1
            elif name and self._is_app_format(name):
                result.exports.append((name, member))
            elif not export_directories.isdisjoint(paths) or _is_media(member):
                result.ignored_count += 1
            else:
                with result.collect_errors(member):
                    if name:
                        self._check_readable(name, member)
                        result.exports.append((name, member))
                    elif archives.is_archive(member):
                        self._scan_container(member, budget, depth + is_archive, result)
                    else:
                        _check_text_file(member)
                        result.ignored_count += 1

    def _classify_tree(self, source: Source) -> Iterator[tuple[str | None, Source]]:
        """Yield each file with its format. A directory that is one export is yielded whole."""
        name = None if _is_media(source) else self._detect_format(source)
        if name or source.members is None:
            yield name, source
        else:
            for child in archives.list_children(source):
                yield from self._classify_tree(child)

    def _find_attachments(
        self, candidates: list[tuple[str | None, Source]]
    ) -> tuple[set[PurePath], set[PurePath]]:
        """Return the attachments' paths, and the directories that hold only apps' exports."""
        file_names = defaultdict[PurePath, set[str]](set)
        for _, source in candidates:
            file_names[source.path.parent].add(source.path.name)
        attachments: set[PurePath] = set()
        export_directories: set[PurePath] = set()
        for name, source in candidates:
            if name:
                sibling_names = file_names[source.path.parent]
                with wrap_source_errors(source):
                    for path in self.formats[name].find_attachment_paths(source, sibling_names):
                        is_ancestor = source.path.is_relative_to(path)
                        (export_directories if is_ancestor else attachments).add(path)
        return attachments, export_directories

    def _is_app_format(self, name: str | None) -> bool:
        return name is not None and not self.formats[name].generic

    def _check_readable(self, name: str, source: Source) -> None:
        for _ in self.formats[name](source).read():
            pass
        source.line = None

    def _detect_format(self, source: Source) -> str | None:
        try:
            _ = source.head
        except Exception:  # not a format's failure; _check_text_file reports it
            return None
        for name, format_ in sorted(self.formats.items(), key=lambda item: item[1].generic):
            try:
                if format_.recognises(source):
                    return name
            except Exception as error:  # a third-party format can raise anything
                note = f"The format {name!r} failed to look at a file ({type(error).__name__})."
                if note not in self.notes:
                    self.notes.append(note)
        return None


def _check_text_file(source: Source) -> None:
    """Raise the I/O, encoding or syntax error that prevented detection, if there is one."""
    source.context.current, source.line = source, None
    if source.is_binary and source.suffix in _TEXT_SUFFIXES:
        source.line = 1
        raise ValueError(describe_encoding_error(source.context))
    if source.suffix in _JSON_SUFFIXES and source.size:
        json_stream.check_syntax(source)


def _is_media(source: Source) -> bool:
    mime_type, _ = mimetypes.guess_file_type(source.path.name, strict=False)
    return source.members is None and (mime_type or "").startswith(("image/", "audio/", "video/"))
