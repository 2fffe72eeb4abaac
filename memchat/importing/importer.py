"""Runs an import: validates every file completely, and only then stores anything."""

import codecs
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal

from memchat.errors import InputError
from memchat.formats import Skipped, Source, archives
from memchat.formats.date_order import DATE_ORDERS
from memchat.formats.detection import FormatDetector
from memchat.formats.errors import wrap_source_errors
from memchat.formats.source import ReadContext
from memchat.importing.alignment import Match
from memchat.importing.destinations import Destination, Router
from memchat.importing.export_file import ExportFile
from memchat.importing.merging import Decision, Merger
from memchat.importing.options import ImportOptions
from memchat.importing.report import PREVIEW_LENGTH, FileReport, ImportReport, Progress
from memchat.pipeline import Pipeline
from memchat.storage.interface import Store

BATCH_SIZE = 256
MAX_LISTED_SPEAKERS = 12

_FORGOTTEN_REASONS = {
    Match.FORGOTTEN: "forgotten earlier",
    Match.AMBIGUOUS: "cannot be told from a forgotten neighbour",
}
_CONFLICT_REASON = "stored with another text, which was kept"


class Importer:
    def __init__(
        self,
        store: Store,
        pipeline: Pipeline,
        options: ImportOptions,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._store, self._pipeline, self._options = store, pipeline, options
        self._on_progress = on_progress
        self._unflushed: dict[Destination, None] = {}  # an ordered set
        self._done_count = self._total_count = 0

    def import_paths(self, paths: Sequence[Path]) -> ImportReport:
        options = self._options
        with ExitStack() as stack:
            detector = FormatDetector(options.format, stack)
            files = self._validate_files(paths, detector)
            if options.me:
                options = replace(options, me=_resolve_me(options.me, files))
            merger = Merger(files, Router(self._store, options), options.restore_forgotten)
            self._total_count = sum(file.summary.message_count for file in files)
            self._on_progress(Progress("importing", 0, self._total_count))
            reports = [self._import_file(file, merger) for file in files]
        return ImportReport(
            reports,
            imported=sum(report.imported for report in reports),
            updated=sum(report.updated for report in reports),
            already_there=sum(report.already_there for report in reports),
            skipped=dict(sum((Counter(report.skipped) for report in reports), Counter[str]())),
            notes=detector.notes,
            dry_run=options.dry_run,
        )

    def _validate_files(self, paths: Sequence[Path], detector: FormatDetector) -> list[ExportFile]:
        context = _create_read_context(self._options)
        exports = [
            export
            for path in paths
            for export in detector.find_exports(_create_source(path, context))
        ]
        total_bytes = sum(source.size for _, source in exports)
        context.on_read = self._create_read_callback("scanning", total_bytes)
        files = []
        for format_name, source in exports:
            with wrap_source_errors(source):
                files.append(ExportFile(format_name, detector.formats[format_name](source)))
        context.on_read = self._create_read_callback("checking", total_bytes)
        for file in files:
            file.validate_entries()
        context.on_read = ReadContext.on_read
        return files

    def _create_read_callback(
        self, stage: Literal["scanning", "checking"], total_bytes: int
    ) -> Callable[[Source, int], None]:
        max_positions: Counter[Source] = Counter()
        done_bytes = 0

        def on_read(source: Source, position: int) -> None:
            nonlocal done_bytes
            if position > max_positions[source]:
                done_bytes += position - max_positions[source]
                max_positions[source] = position
                self._on_progress(Progress(stage, done_bytes, total_bytes))

        return on_read

    def _import_file(self, file: ExportFile, merger: Merger) -> FileReport:
        report = FileReport(str(file.source.path), file.format_name, notes=[*file.reader.notes])
        for decision in merger.merge_file(file):
            if isinstance(decision, Skipped):
                _increment_count(report.skipped, decision.reason)
                continue
            self._describe_message(decision, report)
            self._apply_decision(decision, report)
            self._done_count += 1
            if self._done_count % BATCH_SIZE == 0:
                self._flush_batch()
        self._flush_batch()
        if any(reason in report.skipped for reason in _FORGOTTEN_REASONS.values()):
            report.notes.append("--restore-forgotten also imports what was or may be forgotten.")
        return report

    def _apply_decision(self, decision: Decision, report: FileReport) -> None:
        destination, _, message, match, tombstone_key = decision
        self._unflushed[destination] = None
        if match in (Match.SAME, Match.RENAMED):
            report.already_there += 1
        elif match is Match.CONFLICTING:
            _increment_count(report.skipped, _CONFLICT_REASON)
        elif match in _FORGOTTEN_REASONS and not self._options.restore_forgotten:
            _increment_count(report.skipped, _FORGOTTEN_REASONS[match])
            if match is Match.AMBIGUOUS:
                report.held_back.append(message)
        else:
            assert message.key is not None
            destination.pending_messages[message.key] = message
            if tombstone_key:
                destination.restored_keys.append(tombstone_key)
            report.updated += match is Match.EDITED
            report.imported += match is not Match.EDITED

    def _describe_message(self, decision: Decision, report: FileReport) -> None:
        destination, entry, message, *_ = decision
        assert message.at is not None
        _increment_count(report.chats, destination.memory.name)
        if message.speaker:
            _increment_count(report.speakers, message.speaker)
        if self._options.dry_run and len(report.preview) < PREVIEW_LENGTH:
            report.preview.append(message)
        if entry.at is None:
            note = "Messages with no time of their own have the time of this import."
        else:
            report.first = min(report.first or message.at, message.at)
            report.last = max(report.last or message.at, message.at)
            if entry.at.tzinfo:
                return
            zone = destination.file_zone or "this machine's time zone (see --timezone)"
            note = f"Times were read in {zone}."
        if note not in report.notes:
            report.notes.append(note)

    def _flush_batch(self) -> None:
        for destination in self._unflushed:
            if not self._options.dry_run:
                destination.write_settings()
                if messages := list(destination.pending_messages.values()):
                    self._pipeline.remember(destination.memory, messages)
            destination.pending_messages, destination.restored_keys = {}, []
        self._unflushed.clear()
        self._on_progress(Progress("importing", self._done_count, self._total_count))


def _create_read_context(options: ImportOptions) -> ReadContext:
    date_order, encoding = options.date_order, options.encoding
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(f"the date order is {date_order!r}, not one of {', '.join(DATE_ORDERS)}")
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding, such as cp1252") from None
    return ReadContext("utf-8-sig" if name == "utf-8" else name, date_order)


def _create_source(path: Path, context: ReadContext) -> Source:
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is a pipe or a device; an import reads each file repeatedly")
        return archives.create_source(path, context)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _resolve_me(me: str, files: Sequence[ExportFile]) -> str:
    """Returns `me` in the case that the files use."""
    names = sorted({name for file in files for name in file.summary.speakers})
    matches = [name for name in names if name.casefold() == me.casefold()]
    if matches and me not in matches:
        return matches[0]
    if matches or not names or any(file.summary.has_unnamed_speaker for file in files):
        return me
    listed = ", ".join(map(repr, names[:MAX_LISTED_SPEAKERS]))
    suffix = " and others" if len(names) > MAX_LISTED_SPEAKERS else ""
    raise InputError(f"--me {me!r} matches no speaker; the speakers are {listed}{suffix}")


def _increment_count(counts: dict[str, int], name: str) -> None:
    counts[name] = counts.get(name, 0) + 1
