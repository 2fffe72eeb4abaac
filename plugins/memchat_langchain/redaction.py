"""Applies the agent's PII rules to recalled memories.

PIIMiddleware scans only the agent's state. Memories stay out of the state, because a checkpointer
would keep them after they are forgotten, so they are scanned here.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import PIIDetectionError, PIIMiddleware
from langchain_core.messages import HumanMessage
from langgraph.runtime import Runtime

from memchat import Memory

type Rule = PIIMiddleware[Any, Any]

# Each PIIMiddleware that has scanned the input records itself here, as "ClassName[pii_type]".
_STATE_KEY = "pii_input_fingerprints"

_logger = logging.getLogger("memchat.langchain")


def redact_memories(
    memories: Iterable[Memory],
    rules: Sequence[Rule],
    state: Mapping[str, Any],
    runtime: Runtime[Any],
) -> list[Memory]:
    """Applies `rules`, and the built-in rule for every other PII type that the agent scans for."""
    names = set(state.get(_STATE_KEY, ())) - {rule.name for rule in rules}
    all_rules = list(rules)
    for name in sorted(names):
        try:
            all_rules.append(PIIMiddleware(name.partition("[")[2].removesuffix("]")))
        except ValueError:  # a custom type, whose detector is unknown
            _logger.warning("memories are withheld: pass %s in MemoryMiddleware(pii=[...])", name)
            return []

    def redact_text(text: str) -> str:
        message = HumanMessage(text)
        for rule in all_rules:
            update = rule.before_model({"messages": [message]}, runtime) or {}
            (message,) = update.get("messages", [message])
        return str(message.text)

    redacted = []
    for memory in memories:
        try:
            speaker = memory.speaker and redact_text(memory.speaker)
            redacted.append(replace(memory, text=redact_text(memory.text), speaker=speaker))
        except PIIDetectionError:  # the "block" strategy: an old message must not fail the run
            continue
    return redacted
