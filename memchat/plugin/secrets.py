"""Tokens: read from the environment, and kept out of logs."""

import logging
import os

from memchat import MemChatError

_secrets: set[str] = set()


def read_token(variable: str) -> str:
    """Reads the environment, because other users of a machine can read a command line."""
    token = os.environ.get(variable, "").strip()
    if not token:
        raise MemChatError(f"set the environment variable {variable} to the token")
    hide_secret(token)
    return token


def hide_secret(secret: str, *loggers: str) -> None:
    """Masks `secret` in the log of `memchat run`, and in the records of the named loggers."""
    _secrets.add(secret)
    for name in loggers:
        logging.getLogger(name).addFilter(_mask_record)


def mask_secrets(text: str) -> str:
    for secret in tuple(_secrets):
        text = text.replace(secret, "[hidden]")
    return text


def _mask_record(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if mask_secrets(message) != message:
        record.msg, record.args = mask_secrets(message), None
    return True
