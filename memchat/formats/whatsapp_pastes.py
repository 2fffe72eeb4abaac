"""Rejoins the chat lines that someone pasted into a message, which look like messages themselves.

A paste is a run of lines older than the message above it. A message that was delivered late is
older too, so further evidence is required.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from memchat.formats.plain_text import normalize_text
from memchat.formats.whatsapp_lines import RawMessage

MAX_PASTED_MESSAGES = 200

_RECENT_MESSAGE_COUNT = 2_000
_CLOCK_SKEW = timedelta(minutes=2)
_MAX_DELAY_OF_NEW_SPEAKER = timedelta(minutes=90)  # above the hour that ends summer time
_MAX_DELAY = timedelta(days=1)


@dataclass(slots=True)
class DatedMessage:
    raw: RawMessage
    at: datetime | None  # None if the date is invalid in the export's date order
    is_notice: bool

    @property
    def fingerprint(self) -> int:
        return hash((self.at, self.raw.speaker, self.raw.lines[0]))


def introduces_quote(message: RawMessage) -> bool:
    last_line = next(filter(str.strip, reversed(message.lines)), "")
    return normalize_text(last_line).endswith((":", "："))


def merge_pasted_lines(
    messages: Iterable[DatedMessage], speaker_counts: Counter[str]
) -> Iterator[DatedMessage]:
    recent_fingerprints: deque[int] = deque(maxlen=_RECENT_MESSAGE_COUNT)
    previous_time = datetime.min
    for anchor, run, has_resumed in _group_older_runs(messages):
        if anchor.at and run:
            delay = anchor.at - (run[0].at or datetime.min)
            run_counts = Counter(message.raw.speaker or "" for message in run)
            has_outsider = any(speaker_counts[name] == count for name, count in run_counts.items())
            # If the run does not also precede the previous message, the anchor's clock was wrong.
            is_dip = has_resumed and (anchor.at - delay < previous_time or not recent_fingerprints)
            if (
                (introduces_quote(anchor.raw) and delay > _CLOCK_SKEW)
                or (has_outsider and delay > _MAX_DELAY_OF_NEW_SPEAKER and has_resumed)
                or (has_outsider and delay > _MAX_DELAY and len(run) < len(speaker_counts))
                or (is_dip and delay > _MAX_DELAY)
                or run[0].fingerprint in recent_fingerprints
            ):
                for message in run:
                    anchor.raw.lines += [message.raw.header_match.string, *message.raw.lines[1:]]
                run = []
        for message in (anchor, *run):
            if message.at and not message.is_notice:
                previous_time = message.at
                recent_fingerprints.append(message.fingerprint)
            yield message


def _group_older_runs(
    messages: Iterable[DatedMessage],
) -> Iterator[tuple[DatedMessage, list[DatedMessage], bool]]:
    """Yield each message, the older messages after it, and whether the chat then resumes."""
    anchor: DatedMessage | None = None
    run: list[DatedMessage] = []
    for message in messages:
        is_older = bool(anchor and anchor.at and (not message.at or message.at < anchor.at))
        if anchor and is_older and not (anchor.is_notice or message.is_notice):
            run.append(message)
            if len(run) > MAX_PASTED_MESSAGES:
                yield from ((unmerged, [], False) for unmerged in (anchor, *run))
                anchor, run = None, []
            continue
        if anchor:
            yield anchor, run, not is_older
        anchor, run = message, []
    if anchor:
        yield anchor, run, False
