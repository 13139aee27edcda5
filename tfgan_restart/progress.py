"""Progress bars, which outside a notebook stay hidden until a caller asks for them."""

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


def is_shown() -> bool:
    return _visible.get() or _in_notebook()


def _in_notebook() -> bool:
    return hasattr(sys.stdout, "pub_thread")  # IPython's kernel sends its output to a front end


def bar(title: str | None, total: int | None, unit: str, **options: Any) -> tqdm:
    # A log file keeps every redraw, so it gets few. A notebook would show standard error as a fault.
    interval = 0.2 if sys.stderr.isatty() or _in_notebook() else 10
    return tqdm(
        file=sys.stdout if _in_notebook() else sys.stderr,
        desc=title,
        total=total,
        unit=unit,
        disable=title is None or not is_shown(),
        mininterval=interval,
        smoothing=0.05,
        dynamic_ncols=True,
        **options,
    )
