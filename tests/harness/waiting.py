import asyncio
import inspect
import time

PATIENCE = 25


async def eventually(check, describe=lambda: "", patience=PATIENCE):
    """The first truthy result of `check`, which may be async."""
    deadline = time.monotonic() + patience
    while True:
        result = check()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        if time.monotonic() > deadline:
            raise AssertionError(f"it never happened: {describe()}")
        await asyncio.sleep(0.01)
