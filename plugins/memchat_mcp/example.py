from mcp.server import MCPServer

from memchat_mcp import add_memory

server: MCPServer[None] = MCPServer("assistant")
add_memory(server, "memory.db", chat="notes")
server.run()
