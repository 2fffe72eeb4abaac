"""The progress bar for indexing a large backlog."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

lazy from tqdm import tqdm

from memchat.generalization.memory import BATCH_SIZE


@contextmanager
def show_indexing_progress() -> Iterator[Callable[[int, int], None]]:
    """Yields a callback of (done, total). It draws only on a terminal, for more than one batch."""
    with ExitStack() as stack:
        bar = None

        def update_bar(done: int, total: int) -> None:
            nonlocal bar
            # From another thread, it would draw over a prompt.
            if total <= BATCH_SIZE or threading.current_thread() is not threading.main_thread():
                return
            if bar is None:
                bar = stack.enter_context(
                    tqdm(desc="Indexing", total=total, unit="message", disable=None, leave=False)
                )
            bar.update(done - bar.n)

        yield update_bar
