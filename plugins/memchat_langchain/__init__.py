"""A memory for LangChain and LangGraph."""

from memchat.plugin import Adapter, needs_extra

with needs_extra("langchain"):
    from memchat_langchain.middleware import MemoryMiddleware
    from memchat_langchain.retriever import MemChatRetriever

adapter = Adapter("A retriever and agent middleware, for LangChain and LangGraph")

__all__ = ["MemChatRetriever", "MemoryMiddleware", "adapter"]
