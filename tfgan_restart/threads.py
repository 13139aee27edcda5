"""Work on images in threads, which suffice because Pillow releases the interpreter lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tfgan_restart.hardware import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread may hold a full-size photo, so their number bounds the memory.
_MAX_THREADS = 8


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like an executor's `map`, which would take in all of the items at once."""
    threads = min(usable_cores(), _MAX_THREADS)
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
