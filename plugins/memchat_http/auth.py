"""Authentication: a bearer token or, if none is configured, a loopback client."""

import secrets
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

PUBLIC_PATHS = ("/health", "/openapi.json")  # they expose no chat data


def is_loopback(host: str | None) -> bool:
    try:
        address = ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback


class AuthMiddleware:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error_response = self._check_request(scope) if scope["type"] == "http" else None
        await (error_response or self._app)(scope, receive, send)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        # memchat serves no page, so any request from a browser page is cross-site.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            return JSONResponse({"detail": "web pages may not call memchat"}, 403)
        if self._token:
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            if path in PUBLIC_PATHS or _has_bearer_token(headers, self._token):
                return None
            detail = "send the token, as 'Authorization: Bearer TOKEN'"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        peer = scope["client"][0] if scope.get("client") else None
        # The Host header check prevents DNS rebinding.
        if is_loopback(peer) and is_loopback(_parse_host_name(headers)):
            return None
        return JSONResponse({"detail": "with no token set, memchat answers only localhost"}, 403)


def _has_bearer_token(headers: Headers, token: str) -> bool:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    matches = secrets.compare_digest(credentials.strip().encode("latin-1"), token.encode())
    return scheme.lower() == "bearer" and matches


def _parse_host_name(headers: Headers) -> str | None:
    try:
        return urlsplit("//" + headers.get("host", "")).hostname
    except ValueError:
        return None
