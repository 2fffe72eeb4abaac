"""`memchat serve`."""

import logging
import os
import shlex
import socket

import uvicorn

from memchat import MemChatError
from memchat.plugin import Bridge
from memchat_http.app import create_app
from memchat_http.auth import is_loopback
from memchat_http.tokens import TOKEN_VARIABLE, get_token_path, load_token

KEEP_ALIVE_SECONDS = 75  # longer than clients' own, or one could reuse a connection as it closes

_logger = logging.getLogger("memchat.http")


def serve(bridge: Bridge, host: str = "127.0.0.1", port: int = 8765) -> None:
    uses_token_file = TOKEN_VARIABLE not in os.environ
    if uses_token_file and not is_loopback(host):
        raise MemChatError(f"to listen on {host!r}, set a token in {TOKEN_VARIABLE}")
    token = load_token()
    is_ipv6 = ":" in host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise MemChatError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    with listener:
        # Connections inherit this. Without it each reply's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bridge.bot.warm_up()  # so that a healthy server is a ready one
        config = uvicorn.Config(
            create_app(bridge, token=token),
            log_config=None,
            access_log=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        name = f"[{host}]" if is_ipv6 else host
        _logger.info("serving on http://%s:%d", name, listener.getsockname()[1])
        if uses_token_file:  # the path rather than the token, since other users may read the log
            path = shlex.quote(str(get_token_path()))
            _logger.info('authenticate with: curl -H "Authorization: Bearer $(cat %s)"', path)
        uvicorn.Server(config).run([listener])
