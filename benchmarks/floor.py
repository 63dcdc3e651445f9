"""The least that a durable pager can do: one synced commit and one POST for each event.

python benchmarks/floor.py CODEX_SOCKET DATABASE SEND_MESSAGE_URL CHAT THREAD_ID...
"""

import asyncio
import json
import sqlite3
import sys

import aiohttp


async def page(socket: str, database: str, url: str, chat: str, *threads: str) -> None:
    db = sqlite3.connect(database, isolation_level=None)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE seen (x)")
    async with (
        aiohttp.ClientSession(connector=aiohttp.UnixConnector(socket)) as local,
        aiohttp.ClientSession() as http,
        local.ws_connect("ws://localhost/") as codex,
    ):
        hello = {"clientInfo": {"name": "floor", "version": "0"}}
        await codex.send_json({"id": 0, "method": "initialize", "params": hello})
        await codex.receive()
        await codex.send_json({"method": "initialized"})
        print("ready", flush=True)
        async for frame in codex:
            if "waitingOnApproval" not in frame.data:
                continue
            if (thread := json.loads(frame.data)["params"]["threadId"]) in threads:
                db.execute("INSERT INTO seen VALUES (?)", (frame.data,))
                async with http.post(
                    url, json={"chat_id": chat, "text": f"floor {thread}"}
                ) as sent:
                    sent.raise_for_status()


if __name__ == "__main__":
    asyncio.run(page(*sys.argv[1:]))
