"""Overlapping decoding, detection and encoding, in order and in bounded memory."""

import ctypes
import os
import platform
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import repeat, takewhile
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_END: Any = object()
_M_ARENA_MAX = -8  # from glibc's malloc.h


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_one_heap() -> None:
    """glibc gives each thread a heap, and each grows to fit the largest photo. This affects the whole process."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int, ahead: int | None = None
) -> Generator[Result, None, None]:
    """Like `map`, on threads, with at most `ahead` results waiting. What came before a failure is still given."""
    pool = ThreadPoolExecutor(workers, "trtface")
    waiting: deque[Future[Result]] = deque()
    remaining, failure = iter(items), None
    try:
        while True:
            try:
                waiting.append(pool.submit(work, next(remaining)))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if len(waiting) > (workers if ahead is None else ahead):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
        if failure:
            raise failure
    finally:
        pool.shutdown(cancel_futures=True)


def prefetched(items: Generator[Item, None, None], ahead: int) -> Generator[Item, None, None]:
    with closing(items), closing(ordered_map(lambda _: next(items, _END), repeat(None), 1, ahead)) as fetched:
        yield from takewhile(lambda item: item is not _END, fetched)
