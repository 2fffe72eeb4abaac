"""`memchat agenda` and `memchat todo`, and the summary of what is due that opens the chat."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import click

from memchat.chat import Chat
from memchat.cli import render
from memchat.cli.options import Settings, with_date_range, with_settings
from memchat.types import Event, Task
lazy from memchat.plugin.text import format_schedule_item

MAX_DUE_LINES = 5


@click.command("agenda")
@with_date_range
@with_settings
def show_agenda(settings: Settings, since: date | None, until: date | None) -> None:
    """List the planned events: by default, from today for 30 days."""
    events = settings.open_chat()[1].list_events(since=since, until=until)
    render.print_result(events, format_agenda(events), settings.as_json)


@click.command("todo")
@with_settings
def show_tasks(settings: Settings) -> None:
    """List what is still to do."""
    tasks = settings.open_chat()[1].list_tasks()
    render.print_result(tasks, format_tasks(tasks), settings.as_json)


COMMANDS = [show_agenda, show_tasks]


def format_agenda(events: Sequence[Event]) -> list[str]:
    return _format_with_evidence(events) or ["Nothing is planned."]


def format_tasks(tasks: Sequence[Task]) -> list[str]:
    return _format_with_evidence(tasks) or ["Nothing to do."]


def list_due_items(chat: Chat) -> list[Event | Task]:
    """Today's and tomorrow's events, then the tasks that are overdue or due by tomorrow."""
    if not any(chat.history(last=1)):
        return []
    today = datetime.now(ZoneInfo(zone) if (zone := chat.timezone) else None).date()
    tomorrow = today + timedelta(days=1)
    events = chat.list_events(since=today, until=tomorrow)
    return [*events, *(task for task in chat.list_tasks() if task.due and task.due <= tomorrow)]


def format_due_summary(items: Sequence[Event | Task]) -> list[str]:
    lines = [f"  {_format_item(item)}" for item in items[:MAX_DUE_LINES]]
    if omitted_count := len(items) - len(lines):
        lines.append(render.style_dim(f"  and {omitted_count:,} more: see /agenda and /todo"))
    return ["Due by tomorrow:", *lines] if lines else []


def _format_with_evidence(items: Sequence[Event | Task]) -> list[str]:
    lines = []
    for item in items:
        lines.append(click.style(_format_item(item), bold=True))
        lines += (f"  {render.format_memory(memory, item.text)}" for memory in item.evidence)
    return lines


def _format_item(item: Event | Task) -> str:
    return render.escape_control_characters(format_schedule_item(item))
