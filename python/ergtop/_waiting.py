"""Waiting that does not block an event loop."""
from __future__ import annotations

from typing import Any, Callable, TypeVar

_Result = TypeVar("_Result")


async def in_thread(function: Callable[..., _Result], *arguments: Any,
                    undo: Callable[[], object] | None = None) -> _Result:
    """If the task is cancelled, the function still runs to its end, and then `undo` does."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    # The loop's own pool may be busy, and the time in its queue would then be measured.
    pool = ThreadPoolExecutor(1, "ergtop")
    try:
        return await asyncio.shield(asyncio.wrap_future(pool.submit(function, *arguments)))
    except asyncio.CancelledError:
        if undo:
            pool.submit(undo)
        raise
    finally:
        pool.shutdown(wait=False)
