"""`nodes setup`: the NATS server's config, and a folder to copy to each node."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from ...adapters.fleet import keys, server_config
from ...adapters.fleet.server_config import AUTHORITY, SERVER
from ...adapters.store.fleet import NodeRecord, Roster
from ...templates.untrusted import safe
from ...templates.words import say
from ..config.files import ConfigError
from ..config.fleet import FLEET_KEY, NODE_KEY, broker_url, node_id
from ..config.load import Config, parse_config
from ..config.secrets import Secrets
from ..engine.state import open_store
from . import saving
from .output import failing_on_os_error, show


def setup(config: Config, names: Iterable[str], url: str | None = None) -> int:
    if config.file.node and not config.file.fleet:
        raise ConfigError(say("fleet.setup_on_a_node", path=config.path))
    names = list(dict.fromkeys(_checked(node_id, name) for name in names))
    url = _address(config, url)
    folder, address = config.path.parent / "fleet", urlsplit(url)
    host, port = address.hostname or "", address.port or 0
    with failing_on_os_error("fleet.cannot_write"):
        with closing((store := open_store(config)).db):
            fleet_key = _fleet_key(config, enrolled=bool(store.roster.all()))
            _certify(folder, host)
            for name in names:
                _enrol(store.roster, name)
            enrolled = [record for record in store.roster.all() if not record.revoked]
        node_keys = {r.id: keys.node_key(fleet_key, r.id, r.salt) for r in enrolled}
        settings = server_config.render(host, port, folder, fleet_key, node_keys)
        saving.write_private(folder / "nats.conf", settings)
        for name in names:
            _write_bundle(folder, name, url, node_keys[name])
        backup = None
        if added := config.file.fleet is None:
            table = say("fleet.table", url=saving.toml(url))
            text = f"{config.text.rstrip()}\n\n{table}\n".lstrip()
            parse_config(config.path, text)
            backup = saving.save_config(config.path, text)
    facts = {"folder": folder, "config": config.path, "names": names, "enrolled": list(node_keys)}
    show(safe(say("fleet.set_up", added=added, backup=backup, **facts)))
    return 0


def _checked(check: Callable[[str], str], word: str) -> str:
    try:
        return check(word)
    except ValueError as error:
        raise ConfigError(safe(say("fleet.bad_argument", word=word, error=error))) from None


def _address(config: Config, given: str | None) -> str:
    url = None if given is None else _checked(broker_url, given)
    configured = config.file.fleet and config.file.fleet.url
    if url and configured and url != configured:
        raise ConfigError(say("fleet.other_url", configured=configured, config=config.path))
    if not (url := url or configured):
        raise ConfigError(say("fleet.no_url"))
    return url


def _fleet_key(config: Config, enrolled: bool) -> str:
    tokens = Secrets(config.path)
    if not (tokens.get(FLEET_KEY) or enrolled):  # a new key would lock enrolled nodes out
        saving.save_tokens(config.env_file, {FLEET_KEY: secrets.token_hex(32)})
    return Secrets(config.path).require(FLEET_KEY, "[fleet]")


def _certify(folder: Path, host: str) -> None:
    if (folder / SERVER).exists():
        if not server_config.is_for_host((folder / SERVER).read_text(), host):
            raise ConfigError(say("fleet.other_host", path=folder / SERVER, host=host))
        return
    for name, text in server_config.certificates(host).items():
        saving.write_private(folder / name, text)


def _enrol(roster: Roster, name: str) -> None:
    known = roster.get(name)
    if known is None or known.revoked:
        roster.save(NodeRecord(name, secrets.token_hex(8)))


def _write_bundle(folder: Path, name: str, url: str, key: str) -> None:
    bundle = folder / "nodes" / name
    saving.save_tokens(bundle / ".env", {NODE_KEY: key})
    saving.write_private(bundle / AUTHORITY, (folder / AUTHORITY).read_text())
    if not (bundle / "config.toml").exists():
        text = say("fleet.node_config", id=saving.toml(name), url=saving.toml(url))
        saving.write_private(bundle / "config.toml", f"{text}\n")
