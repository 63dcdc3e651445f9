"""The tools that probe, list and read Codex's endpoints. They need no daemon."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ....adapters.agents.codex.endpoint import Endpoint
from ....adapters.agents.table import LOCAL
from ....adapters.catalog.codex import LiveHost
from ....adapters.catalog.hosts import Catalog
from ....adapters.catalog.records import MOST_SESSIONS, CatalogError, Query
from ....supervisor.model.enums import ErrorCode
from ....supervisor.model.watch import Watch
from ....templates.words import say
from ...config.load import Config
from ...config.secrets import Secrets
from .tools import Arguments, Denied, Json, Listing, Reading

TOOLS = ("codex_endpoint_probe", "codex_sessions_list", "codex_session_read")
MOST_PAGES = 20


def endpoint_id(host_id: str) -> str:
    return host_id.removeprefix("gateway:")


class Sessions:
    def __init__(
        self,
        config: Config,
        tokens: Secrets,
        catalog: Catalog,
        find: Callable[[str, str], Watch | None] = lambda host, thread: None,
    ) -> None:
        self._catalog, self._find = catalog, find
        self._words = config.file.peers.allow_raw_transcripts
        self._hosts = {LOCAL: LiveHost.websocket(Endpoint())}
        for table in config.file.endpoints:
            if table.url is None:
                self._hosts[table.host_id] = LiveHost.stdio(*table.program(config.path.parent))
            else:
                token = table.auth_token_env and tokens.get(table.auth_token_env)
                self._hosts[table.host_id] = LiveHost.websocket(Endpoint(table.url, token))

    async def call(self, arguments: Arguments) -> Json:
        if isinstance(arguments, Listing):
            return await self._list(arguments)
        if isinstance(arguments, Reading):
            return await self._read(arguments)
        return {"ok": True, "endpoints": await asyncio.gather(*map(self._probe, self._hosts))}

    async def _probe(self, host_id: str) -> Json:
        """Says whether an endpoint answers, and never its address, command or token."""
        host, ok = self._hosts[host_id], False
        with suppress(CatalogError):
            await host.probe()
            ok = True
        return {"endpointId": endpoint_id(host_id), "transport": host.transport, "ok": ok}

    async def _list(self, asked: Listing) -> Json:
        found: dict[tuple[str, str], Json] = {}
        errors: dict[str, Json] = {}

        async def add_loaded(host_id: str) -> None:
            try:
                for session in await self._hosts[host_id].loaded():
                    found[host_id, session.thread_id] = session.as_json()
            except CatalogError as error:
                errors[host_id] = {"code": error.code, "message": say("peers.endpoint_down")}

        async def add_stored(host: Json) -> None:
            """Adds a host's stored sessions, except those already found as loaded."""
            host_id, room = host["hostId"], asked.max_stored_sessions
            for _ in range(MOST_PAGES):
                if "error" in host:
                    errors[host_id] = host["error"]
                for session in host["sessions"][:room]:
                    found.setdefault((host_id, session["threadId"]), session)
                room -= len(host["sessions"])
                if room <= 0 or not host.get("nextCursor"):
                    return
                query = Query(host=host_id, cursor=host["nextCursor"], limit=size)
                (host,) = (await self._catalog.query(query))["hosts"]

        await asyncio.gather(*map(add_loaded, self._hosts))
        if asked.include_stored:
            size = min(MOST_SESSIONS, asked.max_stored_sessions)
            first = await self._catalog.query(Query(limit=size))
            await asyncio.gather(*map(add_stored, first["hosts"]))
        return {
            "ok": True,
            "sessions": [self._shown(host, session) for (host, _), session in found.items()],
            "errors": [{"endpointId": endpoint_id(host)} | e for host, e in errors.items()],
        }

    def _shown(self, host_id: str, session: Json) -> Json:
        shown = {"endpointId": endpoint_id(host_id)} | session
        if not self._words:
            shown.pop("name", None)  # Codex makes it from the first prompt
        if (watch := self._find(host_id, session["threadId"])) and watch.watched:
            shown |= {"handle": watch.handle, "state": watch.state}
        return shown

    async def _read(self, asked: Reading) -> Json:
        known = {endpoint_id(host_id): host_id for host_id in self._hosts}
        named = asked.endpoint_id and endpoint_id(asked.endpoint_id)
        if named and named not in known:
            raise Denied(ErrorCode.INVALID_ARGUMENT, "unknown_endpoint", valid=list(known))
        failed = False
        for host_id in [known[named]] if named else known.values():
            try:
                if thread := await self._hosts[host_id].read(asked.thread_id, asked.include_turns):
                    return {"ok": True, "thread": self._shown(host_id, thread)}
            except CatalogError:
                failed = True
        if failed:
            raise Denied(ErrorCode.STATE_UNAVAILABLE, "endpoint_down")
        raise Denied(ErrorCode.INVALID_LAUNCH_ID, "unknown_session")
