import subprocess
import sys

PRELUDE = """
import os, sys, threading
from memchat import MemChat, MemChatError, Message
from memchat.storage.backends import open_store
path = sys.argv[1]
bot = MemChat(path)
bot.chat("a").remember("before")
"""


def run_script(code, db):
    """In a new process, because forking this one would copy its threads' locks."""
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + code, db]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_childs_writes_survive_the_parents_close(db):
    code = """
(parent_closed, notify_child), (child_wrote, notify_parent) = os.pipe(), os.pipe()
if os.fork() == 0:
    bot.chat("a").remember("child 1")
    os.write(notify_parent, b"x")
    os.read(parent_closed, 1)
    bot.chat("a").remember("child 2")
    MemChat(path).chat("a").remember("child 3")
    os._exit(0)
os.read(child_wrote, 1)
bot.chat("a").remember("parent")
bot.close()
os.write(notify_child, b"x")
os.wait()
print(*(memory.text for memory in MemChat(path).chat("a").history()), sep=",")
"""
    assert run_script(code, db) == "before,child 1,parent,child 2,child 3\n"


def test_a_fork_waits_for_the_transactions_of_other_threads(db):
    code = """
stop = threading.Event()
def write_messages():
    while not stop.is_set():
        bot.chat("thread").store_messages([Message("x")])
thread = threading.Thread(target=write_messages)
thread.start()
for number in range(10):
    if os.fork() == 0:
        bot.chat("a").remember(f"child {number}")
        os._exit(0)
    os.wait()
stop.set()
thread.join()
print(bot.chat("a").stats().messages, bot.check())
"""
    assert run_script(code, db) == "11 []\n"


def test_a_child_forked_inside_a_transaction_cannot_use_the_store(db):
    code = """
with open_store(bot.path).read_transaction("a"):
    if os.fork() == 0:
        try:
            bot.chat("a").remember("lost")
        except MemChatError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
"""
    assert "forked during a transaction" in run_script(code, db)
