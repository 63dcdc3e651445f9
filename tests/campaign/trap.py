"""Lets a fault strike at an exact point in the bot's traffic."""

import asyncio

TRAP_PATIENCE = 6


class Trap:
    def __init__(self):
        self._waiting = []

    async def catch(self, strike, patience):
        """Whether it was sprung in time. `strike` returns true to break the connection."""
        entry = strike, asyncio.get_running_loop().create_future()
        self._waiting.append(entry)
        try:
            await asyncio.wait([entry[1]], timeout=patience)
        finally:
            if entry in self._waiting:
                self._waiting.remove(entry)
        return entry[1].done()

    def spring(self):
        if not self._waiting:
            return False
        strike, sprung = self._waiting.pop(0)
        sprung.set_result(None)
        return strike()


def drop():
    return True
