"""Runs mostly-Python work in a process for each core."""

import multiprocessing
import pickle
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

import torch
from tqdm import tqdm

_job: Callable[[int], list[Any]]  # forked workers inherit it; a closure cannot be pickled


def map_in_parallel[Item, Result](
    function: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    description: str,
    chunk_size: int = 1,
) -> list[Result]:
    """Concatenates, in order, the results of `function` on consecutive chunks of `items`."""
    global _job
    chunks = list(batched(items, chunk_size, strict=False))
    _job = lambda index: function(chunks[index])  # noqa: E731
    options: dict[str, Any] = {"desc": description, "total": len(chunks), "mininterval": 10}
    if "fork" not in multiprocessing.get_all_start_methods():
        return [result for chunk in tqdm(chunks, **options) for result in function(chunk)]
    context = multiprocessing.get_context("fork")
    with context.Pool(torch.get_num_threads(), torch.set_num_threads, (1,)) as pool:
        parts = tqdm(pool.imap(_run_job, range(len(chunks))), **options)
        return [result for part in parts for result in pickle.loads(part)]


def _run_job(index: int) -> bytes:
    return pickle.dumps(_job(index))  # otherwise torch shares each tensor through its own file
