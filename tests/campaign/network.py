"""A TCP relay on loopback that can hold all traffic, as a partition does."""

import asyncio
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self._port, self._writers, self.passable = port, set(), asyncio.Event()
        self.passable.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.url = f"tls://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *error):
        self._server.close()
        self.cut()
        self.passable.set()

    @property
    def in_use(self):
        return bool(self._writers)

    def cut(self):
        """What is being held is lost."""
        for writer in self._writers:
            writer.transport.abort()

    async def _relay(self, reader, writer):
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
            self._writers |= {writer, far_writer}
            await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))
            self._writers -= {writer, far_writer}
        writer.close()

    async def _pass(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                await self.passable.wait()
                if writer.is_closing():
                    break
                writer.write(data)
        await self.passable.wait()
        writer.close()
