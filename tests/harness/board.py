"""The board as an HTTP client sees it."""

import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp

from threadwarden.bot.cli.client import board

from harness.waiting import PATIENCE

ANY_PORT = {"port": 0}


async def command(world, flag="--link"):
    return (await asyncio.to_thread(board, flag[2:], str(world.config_file)))["data"]


async def link(world):
    return (await command(world))["links"][0]


class Stream:
    def __init__(self, response):
        self.response, self.parts, self.last = response, {}, None

    async def next(self):
        """The next update, or None once the stream has ended."""
        event = await asyncio.wait_for(self.response.content.readuntil(b"\n\n"), PATIENCE)
        self.last = json.loads(event.removeprefix(b"data: ")) if event else None
        if self.last:
            kept = {
                name: part for name, part in self.parts.items() if name not in self.last["gone"]
            }
            self.parts = kept | self.last["changed"]
        return self.last


class Board:
    def __init__(self, world, http):
        self.world, self.http = world, http
        self.address = self.token = None

    async def sign_in(self):
        self.address, _, code = (await link(self.world)).partition("/#login=")
        self.token = (await self.post("login", {"code": code}))[1]["token"]
        return code

    def _headers(self, changes):
        headers = {"Origin": self.address, "Authorization": f"Bearer {self.token}"} | changes
        return {name: value for name, value in headers.items() if value}

    async def get(self, path, **headers):
        async with self.http.get(self.address + path, headers=headers) as response:
            return response.status, await response.text(), response.headers

    async def post(self, path, body, **headers):
        url = f"{self.address}/api/{path}"
        async with self.http.post(url, json=body, headers=self._headers(headers)) as response:
            return response.status, await response.json(content_type=None)

    async def press(self, press):
        return (await self.post("press", press))[1]

    @asynccontextmanager
    async def stream(self, **wish):
        url, headers = f"{self.address}/api/stream", self._headers({})
        async with self.http.post(url, json=wish, headers=headers) as response:
            stream = Stream(response)
            await stream.next()
            yield stream

    async def view(self, **wish):
        async with self.stream(**wish) as stream:
            return stream.parts

    async def only_card(self):
        (card,) = (part for name, part in (await self.view()).items() if name.startswith("page:"))
        return card, {choice["label"]: choice["press"] for choice in card["choices"]}


@asynccontextmanager
async def board_of(world):
    async with aiohttp.ClientSession(read_bufsize=2**21) as http:
        yield Board(world, http)
