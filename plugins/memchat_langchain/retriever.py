"""`recall` as a retriever."""

from dataclasses import asdict
from typing import Any

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import Field

from memchat import Chat, Memory
from memchat.plugin import Bridge, Pending, Store


class MemChatRetriever(BaseRetriever):
    """A document is a whole message, with its other fields as metadata.

    `store` may be given as a path or a MemChat too. `asker` is who "I" is in a query.
    """

    store: Bridge
    chat: str
    k: int = Field(default=5, ge=0)
    asker: str | None = None
    asker_id: str | None = None

    def __init__(self, store: Store = None, **fields: Any) -> None:
        fields["store"] = Bridge.of(store)
        super().__init__(**fields)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        return self._search_documents(query, k).result()

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        return await self._search_documents(query, k)

    def _search_documents(self, query: str, k: int | None) -> Pending[list[Document]]:
        def search_chat(chat: Chat) -> list[Document]:
            count = self.k if k is None else k
            recalled = chat.recall(query, count, asker=self.asker, asker_id=self.asker_id)
            return [_to_document(memory) for memory in recalled]

        return self.store.call(self.chat, search_chat)


def _to_document(memory: Memory) -> Document:
    metadata = asdict(memory) | {"at": memory.at.isoformat()}
    metadata["expires_at"] = memory.expires_at and memory.expires_at.isoformat()
    return Document(metadata.pop("text"), id=str(memory.id), metadata=metadata)
