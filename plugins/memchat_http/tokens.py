"""The server's bearer token: from the environment, or else generated and kept in a file."""

import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

from memchat import MemChatError
from memchat.bot import get_default_path
from memchat.plugin import hide_secret, read_token

TOKEN_VARIABLE = "MEMCHAT_HTTP_TOKEN"
TOKEN_BYTES = 32
OWNER_ONLY_MODE = 0o600


def get_token_path() -> Path:
    return get_default_path().expanduser().with_name("http-token")


def load_token() -> str:
    """`MEMCHAT_HTTP_TOKEN`, or else the token file's content, which the first call generates."""
    # An empty variable is an error, since it is probably a secret that failed to load.
    if TOKEN_VARIABLE in os.environ:
        return read_token(TOKEN_VARIABLE)
    path = get_token_path()
    try:
        _create_token_file(path)
        token, mode = path.read_text("utf-8", "replace").strip(), path.stat().st_mode
    except OSError as error:
        raise MemChatError(f"cannot use the token file {path}: {error.strerror}") from None
    if not token:
        raise MemChatError(f"the token file {path} is empty; delete it to generate a new token")
    if sys.platform != "win32" and mode & 0o077:  # on Windows, the profile's ACL protects it
        raise MemChatError(f"other users can access {path}; delete it to generate a new token")
    hide_secret(token)
    return token


def _create_token_file(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, OWNER_ONLY_MODE)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(secrets.token_urlsafe(TOKEN_BYTES))
