"""The interactive chat."""

import os
import sys
from collections.abc import AsyncGenerator, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import DummyHistory

from memchat.cli import render
from memchat.cli.session import COMMANDS, Session
from memchat.cli.startup import Startup
from memchat.errors import MemChatError
from memchat.inference.downloads import locate_models
from memchat.types import DEFAULT_CHAT

HISTORY_LENGTH = 200
EXAMPLE_LINES = (
    "The spare key is in the blue tin.",
    "I put the blue tin in the garage yesterday.",
    "Where is the spare key?",
)


def run_repl(session: Session) -> None:
    if session.bot.model is None:
        locate_models()  # a first download draws its progress bar, so it runs in the foreground
    prompt: PromptSession[str] = PromptSession(
        history=_StoreHistory(session),
        completer=_CommandCompleter(session),
        reserve_space_for_menu=4,
    )
    startup = Startup(session, prompt.app)
    render.print_lines(_format_greeting(session))
    while not session.ended:
        try:
            line = prompt.prompt(
                _format_prompt(session), rprompt=startup.format_status, pre_run=startup.resume
            )
            render.print_lines(session.handle_line(line))
        except KeyboardInterrupt:
            continue
        except EOFError:
            break
        except MemChatError as error:
            render.print_error(error)
    if startup.has_running_job:
        # Python cannot shut down cleanly under a thread that is inside torch.
        session.bot.close()
        sys.stdout.flush()
        os._exit(0)


def _format_greeting(session: Session) -> list[str]:
    if not any(session.chat.history(last=1)):
        examples = [f"  {line}" for line in EXAMPLE_LINES]
        return [
            "Tell me things, and ask about them later. /help lists the commands. Try:",
            *examples,
        ]
    return [render.style_dim("Tell me something, or ask. /help lists the commands.")]


def _format_prompt(session: Session) -> StyleAndTextTuples:
    chat = "" if session.chat.name == DEFAULT_CHAT else f"@{session.chat.name}"
    label = render.escape_control_characters(f"{session.speaker or 'you'}{chat}")
    return [("ansigreen bold" if render.is_color_enabled() else "", f"{label}> ")]


class _StoreHistory(DummyHistory):
    """Reloaded for each prompt, so that erased messages leave the history too."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    async def load(self) -> AsyncGenerator[str]:
        for memory in reversed(list(self._session.chat.history(last=HISTORY_LENGTH))):
            if memory.role == "user":
                yield memory.text


class _CommandCompleter(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        if typed.startswith("/chat "):
            start = typed.removeprefix("/chat ")
            for name in self._session.bot.chats():
                if name.startswith(start):
                    yield Completion(
                        name, -len(start), display=render.escape_control_characters(name)
                    )
        elif typed.startswith("/import "):
            path = Document(typed.removeprefix("/import "))
            yield from PathCompleter(expanduser=True).get_completions(path, event)
        elif typed.startswith("/"):
            for name, command in COMMANDS.items():
                if f"/{name}".startswith(typed):
                    yield Completion(f"/{name}", -len(typed), display_meta=command.summary)
