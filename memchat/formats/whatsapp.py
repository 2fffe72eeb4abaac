"""WhatsApp's "Export chat", from Android, iOS or the desktop app, in any language."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath

from memchat.formats import whatsapp_notices as notices
from memchat.formats.date_order import DateComponents, DateOrderDetector, parse_date
from memchat.formats.interface import EMPTY, MEDIA, Conversation, Entry, Format, Skipped
from memchat.formats.plain_text import normalize_text
from memchat.formats.source import Source
from memchat.formats.whatsapp_conventions import ExportConventions
from memchat.formats.whatsapp_lines import RawMessage, split_messages
from memchat.formats.whatsapp_pastes import DatedMessage, introduces_quote, merge_pasted_lines
from memchat.forwarding import format_forwarded_text

_TITLE = re.compile(r"(?i)whatsapp(?:[ -]chatt?)? \S{1,6}? (.+?)(?: ?\(\d+\))?(?:\.zip)?$")
_LIKELY_FILE_NAME = re.compile(r"(?i)whatsapp[ _-]?chat|^_chat")
_CERTAIN_FILE_NAME = re.compile(r"WhatsApp Chat (?:with|-) |_chat\b")
_GENERATED_FILE_NAME = re.compile(r"[A-Z]{3}-\d{8}-WA\d+|0\d{7}-")
_ABOVE_FIRST_MESSAGE = Skipped("line above the first message")
_OWN_SPEAKER_LABEL = "You"  # the desktop app does not write the exporting user's name
_MAX_TITLE_LINES = 5
_MIN_YEAR = 2009


@dataclass
class _DateRun:
    """Consecutive messages with the same date."""

    components: DateComponents
    line_number: int
    follows_colon: bool
    speakers: set[str] = field(default_factory=set)  # excluding those of notices


class WhatsApp(Format):
    summary = "WhatsApp's .txt or .zip, from Android, iOS or the desktop app"

    @staticmethod
    def recognises(source: Source) -> bool:
        if source.suffix not in ("", ".txt") or source.members is not None or source.is_binary:
            return False
        items = list(split_messages(source.head.splitlines()))
        messages = list(filter(None, items))
        name = source.path.name
        if _CERTAIN_FILE_NAME.match(name) or (messages and _LIKELY_FILE_NAME.search(name)):
            return True
        # A diary also starts its lines with times, but has no speakers.
        speaker_count = sum(message.speaker is not None for message in messages)
        return (
            speaker_count > 0
            and (3 * speaker_count >= len(messages) or "WhatsApp" in source.head)
            and len(items) - len(messages) <= _MAX_TITLE_LINES
        )

    @staticmethod
    def find_attachment_paths(source: Source, sibling_names: set[str]) -> Iterable[PurePath]:
        path = source.path
        directory_name = re.sub(r"(?i)(?: ?\(\d+\))?(?:\.zip)?$", "", path.parent.name)
        is_own_directory = path.parent.suffix == ".zip" or "whatsapp" in directory_name.casefold()
        if is_own_directory and path.stem in ("_chat", directory_name):
            names = set(sibling_names)
        else:
            names = {f"{path.stem}.md"}  # the desktop app writes the chat in both formats
            names.update(filter(_GENERATED_FILE_NAME.match, sibling_names))
            if len(sibling_names) > 1:
                messages = filter(None, split_messages(source.lines()))
                first_lines = (message.lines[0] for message in messages)
                names.update(filter(None, map(notices.find_attached_file_name, first_lines)))
                source.line = None
        return [path.parent / name for name in names & sibling_names if name != path.name]

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._conventions = ExportConventions()
        self._date_order = self._infer_date_order(self._scan_messages())
        # iOS names the archive after the chat, and the file in it _chat.txt.
        is_unnamed = source.path.stem in ("_chat", "chat")
        name = source.path.parent.name if is_unnamed else source.path.stem
        title_match = _TITLE.search(normalize_text(name))
        self._conversation = Conversation(title=title_match and title_match[1])

    def read(self) -> Iterator[Entry | Skipped]:
        yield from (_ABOVE_FIRST_MESSAGE for _ in range(self._title_line_count))
        messages = map(self._parse_timestamp, self._iter_messages())
        for message in merge_pasted_lines(messages, self._conventions.speaker_counts):
            self.source.line = message.raw.line_number
            yield self._create_entry(message)

    def _iter_messages(self) -> Iterator[RawMessage]:
        self._title_line_count = 0
        for message in split_messages(self.source.lines()):
            if message:
                self.source.line = message.line_number
                yield message
            else:
                self._title_line_count += 1

    def _scan_messages(self) -> list[_DateRun]:
        """Collect the export's conventions and dates, and validate its clock."""
        runs: list[_DateRun] = []
        unknown_period: tuple[int, str] | None = None
        is_24_hour = follows_colon = False
        for message in self._iter_messages():
            self._conventions.add_message(message)
            if not runs or runs[-1].components != message.date_components:
                runs.append(_DateRun(message.date_components, message.line_number, follows_colon))
            if message.speaker and not _resembles_notice(message):
                runs[-1].speakers.add(message.speaker)
            follows_colon = message.speaker is not None and introduces_quote(message)
            is_24_hour = is_24_hour or int(message.header_match["hour"]) > 12
            if not unknown_period and message.unknown_words:
                unknown_period = message.line_number, min(message.unknown_words)
        if not runs:
            self.source.line = 1
            raise ValueError(
                "no line starts with a date and a time as WhatsApp writes them; "
                "to import the lines as they are, use --format notes"
            )
        if unknown_period and not is_24_hour:
            self.source.line, word = unknown_period
            raise ValueError(f"cannot tell whether {word!r} means before or after noon")
        return runs

    def _infer_date_order(self, runs: list[_DateRun]) -> str:
        """Notices and pasted lines can be out of order, so they are no evidence of chronology."""
        detector = DateOrderDetector(self.source)
        run_counts = Counter(speaker for run in runs for speaker in run.speakers)
        possible_pastes = []
        for index, run in enumerate(runs):
            speakers = run.speakers - self._conventions.notice_labels
            is_inner_run_of_outsiders = (
                0 < index < len(runs) - 1
                and len(run_counts) > 2
                and {run_counts[speaker] for speaker in speakers} == {1}
            )
            self.source.line = run.line_number
            if run.follows_colon:
                possible_pastes.append(run)
            else:
                is_chronological = bool(speakers) and not is_inner_run_of_outsiders
                detector.add_sample(run.components, is_chronological)
        for run in possible_pastes:  # possibly copied from a phone with another date order
            if detector.find_valid_orders(run.components):
                self.source.line = run.line_number
                detector.add_sample(run.components)
        order = detector.infer_order()
        self.notes += detector.get_notes(order)
        return order

    def _parse_timestamp(self, message: RawMessage) -> DatedMessage:
        date = parse_date(self._date_order, message.date_components)
        # No export is from the future, so these two-digit years are Buddhist era: 67 is 2024.
        if date and (2052 <= date.year < 2069 or 1969 <= date.year < 2000):
            date = date.replace(year=1957 + date.year % 100)
        if date and date.year < _MIN_YEAR and message.speaker:
            raise ValueError(
                f"the year {date.year} is before WhatsApp existed; "
                "export again with the phone on the Gregorian calendar"
            )
        at = datetime.combine(date, message.time) if date else None
        return DatedMessage(message, at, message.speaker is None or _resembles_notice(message))

    def _create_entry(self, message: DatedMessage) -> Entry | Skipped:
        body = "\n".join(message.raw.lines)
        unedited_body = notices.strip_edit_suffix(body)
        content = notices.strip_forwarded_prefix(unedited_body)
        is_forwarded = content != unedited_body
        text = self._conventions.extract_text(message.raw, content)
        if isinstance(text, Skipped):
            return MEDIA if is_forwarded and text is EMPTY else text
        if message.at is None:
            raise ValueError(f"{'/'.join(message.raw.date_components)} is not a valid date here")
        return Entry(
            format_forwarded_text(normalize_text(text)) if is_forwarded else text,
            speaker=None if message.raw.speaker == _OWN_SPEAKER_LABEL else message.raw.speaker,
            at=message.at,
            conversation=self._conversation,
            edited=unedited_body != body,
        )


def _resembles_notice(message: RawMessage) -> bool:
    """Whether `message` may be an iOS notice, whose time need not be in order."""
    line = message.lines[0]
    return not message.is_android and (
        (notices.is_marked_notice(line) and not message.header_match["leading_marks"])
        or notices.is_ios_notice(normalize_text(line), [message.speaker or ""])
    )
