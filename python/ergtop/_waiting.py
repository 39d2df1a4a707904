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
    job = pool.submit(function, *arguments)
    try:
        return await asyncio.wrap_future(job)
    except asyncio.CancelledError:
        if job.cancel():
            pool.submit(function, *arguments)
        if undo:
            pool.submit(undo)
        raise
    finally:
        pool.shutdown(wait=False)
