from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler

from memchat_slack import add_memory

app = App()  # reads SLACK_BOT_TOKEN
add_memory(app, "memory.db")
SocketModeHandler(app).start()  # reads SLACK_APP_TOKEN
