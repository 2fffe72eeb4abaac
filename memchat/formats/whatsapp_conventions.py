"""Separates a person's words from generated text, using the conventions of the whole export."""

import re
from collections import Counter
from functools import cached_property

from memchat.formats import whatsapp_notices as notices
from memchat.formats.interface import EMPTY, MEDIA, NOTICE, Skipped
from memchat.formats.plain_text import normalize_text
from memchat.formats.whatsapp_lines import RawMessage
from memchat.formats.whatsapp_notices import LTR_MARK, RTL_MARK

_BRACKETED_PHRASE = re.compile(r"<(?=[^<>]* )(?![a-z])[^<>\d=/]{4,40}>")
_GROUP_NAME_WITH_COLON = re.compile(rf"[^{LTR_MARK}]+: [^{LTR_MARK}]+: (?={LTR_MARK})")
_MIN_PLACEHOLDER_COUNT = 3
_MIN_EVENT_WORDS = 5
_MAX_EVENT_COUNT = 2


class ExportConventions:
    """Call `add_message` for every message first. Also covers languages with no listed wording."""

    def __init__(self) -> None:
        self.speaker_counts: Counter[str] = Counter()
        self.message_count = 0
        self._marked_count = 0
        self._mark: str | None = None  # the one that precedes generated text
        self._has_unmarked_notice = False
        self._group_prefix: str | None = None
        self._bracketed_counts: Counter[str] = Counter()

    def add_message(self, message: RawMessage) -> None:
        self.message_count += 1
        if message.speaker:
            self.speaker_counts[message.speaker] += 1
        line = message.lines[0]
        if message.is_android:
            if line.endswith(">") and _BRACKETED_PHRASE.fullmatch(text := normalize_text(line)):
                self._bracketed_counts[text] += 1
            return
        is_first = self.message_count == 1
        if is_first and (match := _GROUP_NAME_WITH_COLON.match(message.header_match["body"])):
            self._group_prefix, line = match[0], LTR_MARK
        if line.startswith((LTR_MARK, RTL_MARK)):
            self._marked_count += 1
            if is_first or line[0] in message.header_match["leading_marks"]:
                self._mark = self._mark or line[0]
        elif message.speaker is None:
            self._has_unmarked_notice = True

    @property
    def has_reliable_marks(self) -> bool:
        """False if an editor has removed or scattered the marks."""
        return (
            self._mark is not None
            and not self._has_unmarked_notice
            and self._marked_count < self.message_count
        )

    @cached_property
    def notice_labels(self) -> set[str]:
        """Apparent speakers that are notices: a member's name, a long clause and a colon."""
        labels = set()
        for label, count in self.speaker_counts.items():
            words = label.split()
            for name_length in range(1, len(words) - _MIN_EVENT_WORDS + 1):
                name = " ".join(words[:name_length])
                is_clause = words[name_length].islower()
                if name in self.speaker_counts and is_clause and count <= _MAX_EVENT_COUNT:
                    labels.add(label)
        return labels

    def extract_text(self, message: RawMessage, body: str) -> str | Skipped:
        """The person's words in `body`, which is the text of `message` without its annotations."""
        text = normalize_text(body)
        if self._has_notice_label(message):
            return NOTICE
        if not text:
            return EMPTY
        if text == "null" and message.is_android:  # a call, or a view-once photo
            return MEDIA
        if notice := notices.match_message_notice(text):
            return notice
        if self._is_unmarked_ios_notice(message, body, text):
            return NOTICE
        first_line, _, caption = body.partition("\n")
        if notices.is_placeholder_line(first_line):
            # Android repeats a document's name in place of a caption.
            caption = normalize_text(caption)
            is_file_name = normalize_text(first_line).startswith(f"{caption} (")
            return MEDIA if not caption or is_file_name else caption
        # Android has one bracketed phrase for all media, so it recurs.
        if self._bracketed_counts[text] >= _MIN_PLACEHOLDER_COUNT:
            return MEDIA
        if (caption := notices.strip_placeholder(body)) != body:
            return caption
        if self.has_reliable_marks and "\n" not in text:  # a poll is marked too, but is multiline
            return self._strip_marked_text(message, body)
        return body

    def _has_notice_label(self, message: RawMessage) -> bool:
        return (
            message.speaker is None
            or message.speaker in self.notice_labels
            or message.header_match["body"].startswith(self._group_prefix or ())
        )

    def _is_unmarked_ios_notice(self, message: RawMessage, body: str, text: str) -> bool:
        if message.is_android or (self.has_reliable_marks and body == text):
            return False
        return notices.is_ios_notice(text, self.speaker_counts)

    def _strip_marked_text(self, message: RawMessage, body: str) -> str | Skipped:
        assert self._mark is not None
        # iOS also marks the start of a line that has an attachment.
        if self._mark == LTR_MARK and LTR_MARK in message.header_match["leading_marks"]:
            return normalize_text(body.partition(LTR_MARK)[0]) or MEDIA
        if self._mark == RTL_MARK and RTL_MARK in message.header_match["leading_marks"]:
            caption, mark, placeholder = body.rpartition(RTL_MARK)
            if notices.is_marked_notice(mark + placeholder):
                return normalize_text(caption) or MEDIA
        return NOTICE if body.startswith(self._mark) and notices.is_marked_notice(body) else body
