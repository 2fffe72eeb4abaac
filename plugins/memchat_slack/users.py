"""A cache of users' names and roles, since Slack's events carry only the id."""

import logging
import threading

from cachetools import TTLCache
from slack_bolt.context.base_context import BaseContext
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from memchat.plugin import Person

MAX_CACHED_USERS = 10_000
CACHE_TTL_SECONDS = 600

_logger = logging.getLogger("memchat.slack")


class UserCache:
    def __init__(self) -> None:
        self._cache: TTLCache[tuple[str | None, str], Person] = TTLCache(
            MAX_CACHED_USERS, CACHE_TTL_SECONDS
        )
        self._lock = threading.Lock()

    def fetch_user(
        self, client: WebClient, context: BaseContext, user_id: str, default_is_bot: bool
    ) -> Person:
        """If the request fails, the id serves as the name, and `is_bot` is `default_is_bot`."""
        with self._lock:
            person = self._cache.get((context.team_id, user_id))
        if person is None:
            try:
                person = _request_user(client, context, user_id)
            except (SlackApiError, OSError) as error:  # the message must still be stored
                cause = error.response["error"] if isinstance(error, SlackApiError) else error
                _logger.warning("cannot look up a user (%s); has the app users:read?", str(cause))
                return Person(user_id, user_id, is_bot=default_is_bot)
            with self._lock:
                self._cache[context.team_id, user_id] = person
        return person

    def invalidate_user(self, context: BaseContext, user_id: str) -> None:
        with self._lock:
            self._cache.pop((context.team_id, user_id), None)


def _request_user(client: WebClient, context: BaseContext, user_id: str) -> Person:
    user = client.users_info(user=user_id)["user"]
    profile = user.get("profile", {})
    # A shared channel has guests who are admins of some other workspace.
    is_admin = user.get("team_id") == context.team_id and (
        user.get("is_admin") or user.get("is_owner")
    )
    return Person(
        user_id,
        profile.get("display_name") or profile.get("real_name") or user.get("name") or user_id,
        is_bot=bool(user.get("is_bot")),
        is_admin=bool(is_admin),
    )
