import uvicorn

from memchat_http import create_app, load_token

uvicorn.run(create_app("memory.db", token=load_token()), port=8765)
