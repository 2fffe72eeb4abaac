"""Renders an exported Telegram message as plain text."""

from collections.abc import Iterable
from typing import Any

_TASK_MARKERS = {"checked": "[x] ", "unchecked": "[ ] "}
_NESTED_BLOCK_FIELDS = ("block", "blocks", "items", "rows")


def render_message(message: dict[str, Any]) -> str:
    contact = message.get("contact_information") or {}
    contact_name = _join_texts([contact.get("first_name"), contact.get("last_name")], " ")
    return _join_texts(
        [
            _render_inline(message.get("text")),
            _render_block(message.get("rich_message")),
            _render_poll(message.get("poll") or {}),
            _render_checklist(message.get("todo_list") or {}),
            _join_texts([message.get("place_name"), message.get("address")], ", "),
            _join_texts([contact_name, contact.get("phone_number")], ": "),
        ]
    )


def _join_texts(texts: Iterable[str | None], separator: str = "\n") -> str:
    return separator.join(text for text in texts if text and not text.isspace())


def _render_inline(node: Any) -> str:
    """`node` is a string, a formatting entity, or a list of these, nested to any depth."""
    if isinstance(node, list):
        return "".join(map(_render_inline, node))
    if not isinstance(node, dict):
        return "" if node is None else str(node)
    text = _render_inline(node.get("text", node.get("source")))
    return f"{text} ({node['href']})" if node.get("href") else text


def _render_block(block: Any) -> str:
    """Unknown block types are traversed by field name, so that their text is kept."""
    if isinstance(block, list):
        return _join_texts(map(_render_block, block))
    if not isinstance(block, dict):
        return _render_inline(block)
    if block.get("type") == "thinking":
        return ""
    text = _join_texts(
        [
            *(_render_inline(block.get(field)) for field in ("title", "text", "formula")),
            *(_render_block(block.get(field)) for field in _NESTED_BLOCK_FIELDS),
            _join_texts(map(_render_block, block.get("cells") or ()), " | "),
            _render_inline(block.get("caption")),
        ]
    )
    return text and _TASK_MARKERS.get(block.get("task_state", ""), "") + text


def _render_poll(poll: dict[str, Any]) -> str:
    options = (
        f"{_render_inline(option['text'])} ({option['voters']} votes)"
        for option in poll.get("answers", ())
    )
    return _join_texts([_render_inline(poll.get("question")), *options])


def _render_checklist(checklist: dict[str, Any]) -> str:
    tasks = _join_texts((_render_inline(task) for task in checklist.get("answers", ())), ", ")
    return _join_texts([_render_inline(checklist.get("title")), tasks], ": ")
