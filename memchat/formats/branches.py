"""Conversation trees: editing a prompt or regenerating a reply starts a new branch."""

from collections.abc import Callable, Mapping
from typing import Any


def trace_branch(
    parent_ids: Mapping[str, str | None], leaf_id: str | None, get_time: Callable[[str], Any]
) -> list[str]:
    """The ids from the root to `leaf_id`, or to the newest leaf if `leaf_id` is not in the tree."""
    if leaf_id not in parent_ids:
        inner_ids = set(parent_ids.values())
        leaf_ids = [node_id for node_id in parent_ids if node_id not in inner_ids]
        leaf_id = max(reversed(leaf_ids), key=get_time, default=None)
    branch: list[str] = []
    node_id = leaf_id
    while node_id is not None and node_id in parent_ids:
        if len(branch) == len(parent_ids):
            raise ValueError("the messages of a conversation form a loop")
        branch.append(node_id)
        node_id = parent_ids[node_id]
    return branch[::-1]
