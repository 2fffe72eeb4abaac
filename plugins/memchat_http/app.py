"""The ASGI application."""

import logging
from importlib.metadata import version
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from memchat import InputError, MemChatError
from memchat.plugin import Bridge, QueueFullError, Store
from memchat_http.auth import AuthMiddleware
from memchat_http.routes import create_chat_router, create_event_router, create_store_router
from memchat_http.schemas import ErrorResponse

MAX_BODY_BYTES = 2 * 2**20  # fits the longest message, even with every character escaped

_logger = logging.getLogger("memchat.http")


def create_app(store: Store = None, *, token: str | None = None) -> FastAPI:
    """With `token=None`, it serves any local user, and no other host. See `load_token`."""
    bridge = Bridge.of(store)
    app = FastAPI(
        title="memchat",
        version=version("memchat"),
        max_body_size=MAX_BODY_BYTES,
        docs_url=None,  # these pages would run a CDN's scripts with access to the memory
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            RequestValidationError: _handle_validation_error,
            MemChatError: _handle_memchat_error,
        },
    )
    app.add_middleware(AuthMiddleware, token=token)
    for create_router in (create_chat_router, create_store_router, create_event_router):
        app.include_router(
            create_router(bridge), prefix="/v1", responses={422: {"model": ErrorResponse}}
        )

    @app.get("/health", responses={503: {"model": ErrorResponse}})
    async def health() -> dict[Literal["status"], Literal["ok"]]:
        """Whether the store can be read. It does not queue behind other calls."""
        await run_in_threadpool(bridge.bot.chat("\0health").stats)
        return {"status": "ok"}

    if token:
        _add_security_scheme(app)
    bridge.warm_up()
    return app


def _add_security_scheme(app: FastAPI) -> None:
    schema = app.openapi()  # which FastAPI caches, and serves from then on
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]


async def _handle_validation_error(_: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's default response echoes the input, and fails on one that is not valid Unicode."""
    causes = (f"{'.'.join(map(str, cause['loc']))}: {cause['msg']}" for cause in error.errors())
    return JSONResponse({"detail": "; ".join(causes).encode(errors="replace").decode()}, 422)


async def _handle_memchat_error(_: Request, error: MemChatError) -> JSONResponse:
    if isinstance(error, InputError):
        return JSONResponse({"detail": str(error)}, 422)
    if isinstance(error, QueueFullError):
        return JSONResponse({"detail": str(error)}, 429, {"Retry-After": "1"})
    _logger.error("%s", error)
    return JSONResponse({"detail": "the memory is not available; the server's log says why"}, 503)
