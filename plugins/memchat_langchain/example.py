import os

from langchain.agents import create_agent

from memchat_langchain import MemoryMiddleware

memory = MemoryMiddleware("memory.db", chat="me")
agent = create_agent(os.environ["CHAT_MODEL"], middleware=[memory])
print(agent.invoke({"messages": [{"role": "user", "content": input()}]})["messages"][-1].text)
