"""Global Bolt middleware. A listener would take events away from the app's own listeners."""

import re
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from slack_bolt import App
from slack_bolt.async_app import AsyncApp
from slack_bolt.context.base_context import BaseContext

from memchat.plugin import Bridge, Pending, Store
from memchat_slack.relay import EVENT_TYPES, Event, Relay


def add_memory(app: App | AsyncApp, store: Store = None) -> Bridge:
    bridge = Bridge.of(store)
    relay = Relay(bridge)

    @cache
    def add_fallback_listener() -> None:
        # Slack retries an event that no listener takes, and Bolt runs only the first that matches.
        # So this one is added at the first event, after all of the app's own.
        listener = _acknowledge_event_async if isinstance(app, AsyncApp) else _acknowledge_event
        app.event(re.compile(f"^({'|'.join(EVENT_TYPES)})$"))(listener)

    def handle_event(event: Event | None, context: BaseContext) -> Pending[None] | None:
        if not event or event.get("type") not in EVENT_TYPES:
            return None
        add_fallback_listener()
        return relay.enqueue_event(event, context)

    # Bolt acknowledges after the middleware has returned, and not at all if it raises.
    def store_event(event: Event | None, context: BaseContext, next: Callable[[], Any]) -> Any:
        if stored := handle_event(event, context):
            stored.result()
        return next()

    async def store_event_async(
        event: Event | None, context: BaseContext, next: Callable[[], Awaitable[Any]]
    ) -> Any:
        if stored := handle_event(event, context):
            await stored
        return await next()

    app.use(store_event_async if isinstance(app, AsyncApp) else store_event)
    bridge.warm_up()
    return bridge


def _acknowledge_event() -> None:
    """Bolt acknowledges any event that has a listener."""


async def _acknowledge_event_async() -> None:
    _acknowledge_event()
