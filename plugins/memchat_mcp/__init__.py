"""One chat's memory as MCP tools."""

from memchat.plugin import Adapter, needs_extra

with needs_extra("mcp"):
    from memchat_mcp.server import add_memory, serve

adapter = Adapter("MCP tools on standard input and output; see 'memchat mcp'", serve)

__all__ = ["adapter", "add_memory", "serve"]
