import os

from telegram.ext import Application

from memchat_telegram import add_memory

app = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
add_memory(app, "memory.db")
app.run_polling()
