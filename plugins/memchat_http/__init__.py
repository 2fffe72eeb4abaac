"""memchat over HTTP, for bots in other languages."""

from memchat.plugin import Adapter, needs_extra

with needs_extra("http"):
    from memchat_http.app import create_app
    from memchat_http.standalone import serve
    from memchat_http.tokens import load_token

adapter = Adapter("An HTTP API with OpenAPI, on FastAPI; see 'memchat serve'", serve)

__all__ = ["adapter", "create_app", "load_token", "serve"]
