"""Progress bars, which stay hidden until a caller such as the command line asks for them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_visible = ContextVar("visible", default=False)


@contextmanager
def shown() -> Iterator[None]:
    """Draw bars on standard error within this block."""
    token = _visible.set(True)
    try:
        yield
    finally:
        _visible.reset(token)


def bar(title: str | None, total: int | None, unit: str, **options: Any) -> tqdm:
    # A log file keeps every redraw, so it gets few.
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=title,
        total=total,
        unit=unit,
        disable=title is None or not _visible.get(),
        mininterval=interval,
        smoothing=0.05,
        dynamic_ncols=True,
        **options,
    )
