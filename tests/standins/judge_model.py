"""A stand-in for the judge's model, and its fixture."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer


class Model:
    """An OpenAI-compatible endpoint on loopback that gives a set reply."""

    def __init__(self):
        self.url = ""
        self.content = "progress"
        self.response = None
        self.hangs = False
        self.requests = []
        self.keys = []

    async def complete(self, request):
        self.requests.append(await request.json())
        self.keys.append(request.headers.get("Authorization"))
        if self.hangs:
            await asyncio.Event().wait()
        if self.response is not None:
            return self.response
        return web.json_response({"choices": [{"message": {"content": self.content}}]})


@pytest.fixture
async def model():
    model, app = Model(), web.Application()
    app.router.add_post("/v1/chat/completions", model.complete)
    async with TestServer(app, host="127.0.0.1") as server:
        model.url = str(server.make_url("/v1"))
        yield model
