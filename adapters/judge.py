"""A second opinion on a doubtful ending, from any OpenAI-compatible endpoint."""

import asyncio
import json
import logging
import re

from ..supervisor.reading.labels import Label
from ..templates.untrusted import safe
from ..templates.words import say
from .network import httpx_client

log = logging.getLogger(__name__)

HEAD, TAIL = 1000, 3000
LARGEST_REPLY = 200_000

_PATH = "/chat/completions"
_PICKS = {label.value: label for label in Label if label is not Label.EMPTY}
_PICK = re.compile(r"\W*(?:json\W+)?(?:label\W+)?(\w+)\W*")


class Judge:
    def __init__(self, url: str, model: str, api_key: str | None, timeout: float) -> None:
        self._url = url.rstrip("/").removesuffix(_PATH) + _PATH
        self._model = model
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._timeout = timeout

    async def label(self, text: str) -> Label | None:
        """Returns None for any failure, and for any reply that is more than a label."""
        try:
            async with asyncio.timeout(self._timeout):
                reply = await self._ask(_excerpt(text))
        except Exception as error:  # whatever went wrong, a person is asked instead
            log.warning("The judge failed: %s", safe(str(error)[:200]) or type(error).__name__)
            return None
        found = _PICK.fullmatch(reply.rpartition("</think>")[2].lower())
        pick = _PICKS.get(found[1]) if found else None
        if pick is None:
            log.warning("The judge failed: its reply is not a label")
        return pick

    async def _ask(self, excerpt: str) -> str:
        quoted = json.dumps(excerpt, ensure_ascii=False)
        request = {
            "model": self._model,
            "messages": [
                {"role": "system", "content": say("judge.instructions")},
                {"role": "user", "content": say("judge.message", quoted=quoted)},
            ],
        }
        body = b""
        async with (
            httpx_client(self._url) as client,
            client.stream("POST", self._url, json=request, headers=self._headers) as response,
        ):
            if not response.is_success:
                raise ValueError(f"HTTP {response.status_code}")
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > LARGEST_REPLY:
                    raise ValueError("its reply is too large")
        return json.loads(body)["choices"][0]["message"]["content"].strip()


def _excerpt(text: str) -> str:
    text = safe(text)  # before the cut, which could leave half a secret unrecognised
    return text if len(text) <= HEAD + TAIL else f"{text[:HEAD]} [...] {text[-TAIL:]}"
