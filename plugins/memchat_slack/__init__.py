"""A memory for a Bolt app."""

from memchat.plugin import Adapter, needs_extra

with needs_extra("slack"):
    from memchat_slack.messages import conversation_of
    from memchat_slack.middleware import add_memory
    from memchat_slack.standalone import run_bot

adapter = Adapter("A Slack app, on Bolt", run_bot)

__all__ = ["adapter", "add_memory", "conversation_of"]
