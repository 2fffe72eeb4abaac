import json
from contextlib import contextmanager

from aiohttp import web
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI

from fakes.base import Server, generate_id
from memchat.plugin import Person
from memchat_langchain import MemoryMiddleware


class LangChain(Server):
    """An agent, on a fake for a model's API. Its "reply" is what the model was shown."""

    environment = {"OPENAI_API_KEY": "model-secret"}

    def __init__(self):
        self.prompts = []
        self.queued_replies = []  # replies to give first
        super().__init__()

    def model(self):
        return ChatOpenAI(model="fake", base_url=self.url, api_key="model-secret")

    @contextmanager
    def run_bot(self, bridge):
        memory = MemoryMiddleware(bridge, person=lambda runtime: runtime.context)
        self._agent = create_agent(self.model(), middleware=[memory], context_schema=Person)
        yield

    def get_chat_name(self, room):
        return f"langchain:{room.id}"

    def send(self, post):
        self._agent.invoke(
            {"messages": [HumanMessage(post.text, id=str(post.id))]},
            {"configurable": {"thread_id": post.room.id}},
            context=Person(str(post.user.id), post.user.name),
        )
        return [
            "\n".join(
                f"{memory['speaker']}: {memory['text']}" for memory in self.get_prompt_memories()
            )
        ]

    def edit(self, post):
        self.send(post)
        return []

    def get_prompt_memories(self):
        """The memories in the last prompt."""
        blocks = [block for block in self.prompts[-1] if "<memories>" in (block["content"] or "")]
        assert [block["role"] for block in blocks] in ([], ["user"])
        lines = blocks[0]["content"].split("\n")[2:-1] if blocks else []
        assert not any("<" in line for line in lines)
        return [json.loads(line) for line in lines]

    async def handle_request(self, request):
        self.prompts.append((await request.json())["messages"])
        message = {"role": "assistant"} | (
            self.queued_replies.pop(0) if self.queued_replies else {"content": "Hm."}
        )
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return web.json_response({"id": str(generate_id()), "model": "fake", "choices": [choice]})
