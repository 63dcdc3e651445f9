"""Gives a folder its contract in the config's text, and leaves all other text as it is."""

import re
import tomllib
from collections.abc import Collection, Mapping, MutableMapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from ...adapters.settings import spelled
from ...supervisor.model.enums import Action
from ..config.files import ConfigError
from ..config.load import Config, parse_config
from ..config.schema import WatchTable
from .saving import toml

USUAL_GRANT = {
    Action.STEER: 5,
    Action.ABORT: 3,
    Action.ANSWER: 20,
    Action.CONTINUE: 10,
    Action.INSTRUCT: 10,
    Action.APPROVE_FOR_THREAD: 5,
    Action.APPROVE_HANDOFF: 3,
}
TASK_GRANT = {Action.START: 20, Action.PROMOTE: 20}
_OF_A_PROJECT = ("name", "base", "setup", "promote")
_WATCH = r"""[ \t]*["']?watch["']?[ \t]*"""
# A table with the comments just above it. Those under `watch.` stay with their rule.
_SECTION = re.compile(
    rf"""(?im)^(?:[ \t]*#.*\n)*[ \t]*\[(?!\[?{_WATCH}\.)\[?[\w"'. \t-]+\]\]?[ \t]*(?:#.*)?$"""
)
_HEADER = re.compile(rf"(?im)^([ \t]*)\[\[?({_WATCH})\]\]?")


class Change(StrEnum):
    ADDED = "added"  # a new rule
    GIVEN = "given"  # the folder's rule had no contract
    REPLACED = "replaced"
    NONE = "none"


@dataclass(frozen=True)
class Edit:
    change: Change
    rule: str  # as it will stand in the config
    result: Config | None  # none if the file is laid out in a way that we cannot edit
    before: str | None = None  # the `cwd` of the rule that would otherwise take the folder


def as_written(folder: Path) -> str:
    home = Path.home()
    return f"~/{folder.relative_to(home)}" if home in folder.parents else str(folder)


def project_name(folder: Path, taken: Collection[str | None]) -> str:
    """The folder's name, as one word that is free and that no command could take for a handle."""
    word = re.sub(r"[^\w.-]+", "-", folder.name.lower()).lstrip(".-")[:28].rstrip(".-")
    if re.fullmatch(r"[tq]\d+|all|", word):
        word = f"project-{word}".rstrip("-")
    names = (f"{word}-{number}" if number > 1 else word for number in count(1))
    return next(name for name in names if name not in taken)


def new_rule(folder: Path, contract: dict[str, Any], like: Mapping[str, Any] | None = None) -> str:
    """A rule that takes a folder from another keeps that one's grant, limits and other checks."""
    kept = {key: value for key, value in (like or {}).items() if key not in _OF_A_PROJECT}
    rule: dict[str, Any] = {"cwd": "", "allow": USUAL_GRANT, **kept}
    rule["cwd"] = as_written(folder)
    if like:
        allow = _respelled(like.get("allow", {}), "-")
        rule["allow"] = allow | {"continue": allow.get("continue", USUAL_GRANT[Action.CONTINUE])}
    rule["contract"] = _respelled(rule.get("contract", {})) | contract
    return _section(rule)


def _section(rule: Mapping[str, Any]) -> str:
    return "[[watch]]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in rule.items())


def with_contract(config: Config, folder: Path, contract: dict[str, Any]) -> Edit:
    """Of a contract that is there, only the keys in `contract` change."""
    rules, settings = config.policy.rules, _respelled(tomllib.loads(config.text))
    own = next((at for at, rule in enumerate(rules) if rule.folder == str(folder)), None)
    covering = (at for at, rule in enumerate(rules) if rule.cwd and rule.cwd.fullmatch(str(folder)))
    first = next(covering, len(rules))
    before = config.file.watch[first].cwd if first not in (own, len(rules)) else None
    tables = settings.get("watch", [])
    tables = [_respelled(table) for table in (tables if isinstance(tables, list) else [tables])]
    named = {name.strip().lower(): it for name, it in settings.get("contracts", {}).items()}
    for table in tables:
        if isinstance(name := table.get("contract"), str):
            table["contract"] = named[name.strip().lower()]
    if own is None:
        change, rule = Change.ADDED, new_rule(folder, contract, tables[first] if before else None)
        wanted = tomllib.loads(rule)["watch"][0]["contract"]
    else:
        old = _respelled(tables[own].get("contract", {}))
        wanted = old | contract
        change = Change.REPLACED if old else Change.GIVEN
        if wanted == old or old == wanted | {"verify": "\n".join(wanted["verify"])}:
            change = Change.GIVEN if before else Change.NONE
        rule = _section(tables[own] | {"contract": wanted})
    if change is Change.NONE:
        return Edit(change, rule, config)
    text = _edited(config.text, len(rules), own, first, rule, wanted)
    result = _checked(config, text, own, first, rule) if text else None
    return Edit(change, rule, result, before)


def _respelled(table: Mapping[str, Any], joiner: str = "_") -> dict[str, Any]:
    return {spelled(key, joiner): value for key, value in table.items()}


def _edited(
    text: str, total: int, own: int | None, first: int, rule: str, contract: dict[str, Any]
) -> str | None:
    """tomlkit sees one rule at a time: given all, it would regroup them, and move comments."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    def set_contract(table: MutableMapping[str, Any]) -> None:
        key = _key(table, "contract")
        if not isinstance(old := table.get(key), MutableMapping):
            table[key] = tomlkit.value(toml(contract))
            return
        for name, value in contract.items():
            if old.get(_key(old, name)) != value:
                old[_key(old, name)] = value

    text += "\n" * (text[-1:] not in ("", "\n"))
    cuts = [0, *(found.start() for found in _SECTION.finditer(text)), len(text)]
    sections = [text[start:end] for start, end in pairwise(cuts)]
    places = [at for at, section in enumerate(sections) if _HEADER.search(section)]
    try:
        if not places and re.search(rf"(?im)^{_WATCH}=", sections[0]):  # watch = [{ ... }]
            document: Any = tomlkit.parse(sections[0])
            listed = document[_key(document, "watch")]
            if own is None:
                listed.insert(first, tomlkit.value(toml(tomllib.loads(rule)["watch"][0])))
            else:
                set_contract(listed[own])
                if own != first:
                    listed.insert(first, listed.pop(own))
            return "".join([tomlkit.dumps(document), *sections[1:]])
        if len(places) != total:
            return None
        # Every rule needs the same header, and a single [watch] can have no second beside it.
        name = "watch"
        for at in places:
            sections[at] = _HEADER.sub(r"\1[[\2]]", sections[at], count=1)
            name = next(iter(tomllib.loads(sections[at])))
        if own is None:
            rule = rule.replace("watch", name, 1)
        else:
            document = tomlkit.parse(sections[places[own]])
            set_contract(document[name][0])
            rule, sections[places[own]] = tomlkit.dumps(document), ""
    except (ValueError, LookupError, AttributeError, TOMLKitError):
        return None
    if first == total:
        return ("".join(sections).rstrip("\n") + f"\n\n{rule}") if text else rule
    sections.insert(places[first], rule if own == first else rule.rstrip("\n") + "\n\n")
    return "".join(sections)


def _key(table: Mapping[str, Any], name: str) -> str:
    return next((key for key in table if spelled(key) == name), name)


def _checked(config: Config, text: str, own: int | None, first: int, rule: str) -> Config | None:
    """Return the new config only if it is valid, and differs from the old in just that rule."""
    alone = WatchTable.model_validate(tomllib.loads(rule)["watch"][0])
    others = [watch for at, watch in enumerate(config.file.watch) if at != own]
    try:
        result = parse_config(config.path, text)
    except ConfigError:
        return None
    wanted = {**dict(config.file), "watch": [*others[:first], alone, *others[first:]]}
    return result if dict(result.file) == wanted else None
