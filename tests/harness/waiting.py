import asyncio
import inspect
import os
import time

PATIENCE = float(os.environ.get("THREADWARDEN_PATIENCE", "25"))


async def eventually(check, describe=lambda: "", patience=PATIENCE):
    """The first truthy result of `check`, which may be async."""
    deadline, pause = time.monotonic() + patience, 0.01
    while True:
        result = check()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        if time.monotonic() > deadline:
            raise AssertionError(f"it never happened: {describe()}")
        await asyncio.sleep(pause)
        pause = min(pause * 1.2, 0.05)  # a check can cost milliseconds, which other tests need
