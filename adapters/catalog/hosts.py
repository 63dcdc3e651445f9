"""Asks every host for its sessions at once. One that fails gets an error that we word."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ...supervisor.model.enums import ErrorCode, Refusal
from ...templates.words import say
from . import records
from .codex import CodexHost
from .records import DEADLINE, CatalogError, CatalogHost, Code, Query

log = logging.getLogger(__name__)

MOST_HOSTS = 100


def parse_query(given: Mapping[str, object]) -> Query:
    """A `Query`, or a refusal that names the field."""
    try:
        return Query.model_validate(given)
    except ValidationError as error:
        place = error.errors()[0]["loc"]
        raise _refusal("field", field=str(place[0])[:80] if place else "") from None


def _refusal(problem: str, **details: object) -> Refusal:
    return Refusal(ErrorCode.INVALID_ARGUMENT, "bad_query", problem=problem, **details)


class Catalog:
    def __init__(self, own: Sequence[CodexHost], local: CodexHost) -> None:
        self.sources: list[Callable[[], Iterable[CatalogHost]]] = [lambda: own]
        self.local = local  # what a node offers to its gateway
        self.deadline: float = DEADLINE
        self._own = {*own, local}

    async def query(
        self, query: Query, on_answer: Callable[[dict[str, Any]], object] | None = None
    ) -> dict[str, Any]:
        """`on_answer` can work on each host's part while the slower ones are awaited."""

        async def ask(host: CatalogHost) -> dict[str, Any]:
            answer = await self._ask(host, query)
            if on_answer:
                on_answer(answer)
            return answer

        hosts = [host for source in self.sources for host in source()]
        if query.cursor and not query.host:
            raise _refusal("cursor_alone")
        if query.host:
            known, hosts = hosts, [host for host in hosts if host.host_id == query.host]
            if not hosts:
                valid = [host.host_id for host in known[:MOST_HOSTS]]
                raise _refusal("unknown_host", given=query.host, valid=valid)
            if query.cursor:
                if not (cursor := records.opened(query.host, query)):
                    raise _refusal("foreign_cursor")
                query = query.model_copy(update={"cursor": cursor})
        asked, omitted = hosts[:MOST_HOSTS], [host.host_id for host in hosts[MOST_HOSTS:]]
        answers = await asyncio.gather(*map(ask, asked))
        return {"hosts": answers} | ({"omittedHosts": omitted} if omitted else {})

    async def close(self) -> None:
        await asyncio.gather(*(host.close() for host in self._own))

    async def _ask(self, host: CatalogHost, query: Query) -> dict[str, Any]:
        node = host.kind == "node"
        entry = {
            "hostId": host.host_id,
            "label": host.label,
            "kind": host.kind,
            "nodeId" if node else "endpointId": host.own_id,
        }
        code: Code
        try:
            async with asyncio.timeout(self.deadline):
                return entry | {"connected": True} | await _listed(host, query)
        except CatalogError as error:
            code = error.code
        except TimeoutError:
            code = "NODE_INVOKE_FAILED" if node else "APP_SERVER_UNAVAILABLE"
        except Exception as error:
            log.warning("%s could not be listed: %s", host.host_id, type(error).__name__)
            code = "NODE_LIST_FAILED" if node else "APP_SERVER_UNAVAILABLE"
        return entry | {
            "connected": node and code != "NODE_OFFLINE",
            "sessions": [],
            "error": {"code": code, "message": say(f"sessions.{code.lower()}")},
        }


async def _listed(host: CatalogHost, query: Query) -> dict[str, Any]:
    """List a host, and check its page: a node is not trusted to have kept to the query."""
    page = await host.list(query)
    if len(page.sessions) > query.limit:
        raise ValueError("more sessions than were asked for")
    ways = {"nextCursor": page.next_cursor, "backwardsCursor": page.backwards_cursor}
    return {
        "sessions": [session.as_json() for session in page.sessions if query.matches(session)],
        **{way: records.sealed(host.host_id, query, at) for way, at in ways.items() if at},
    }
