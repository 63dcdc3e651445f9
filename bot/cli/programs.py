"""The commands that need the whole bot."""

import asyncio
import gc
import logging
import sys
from collections.abc import Coroutine

from ..config.extras import require_extra
from ..config.files import ConfigError, config_path
from ..config.load import load_config
from ..daemon import log_file, logs
from ..daemon import run as daemon


def run(flags: list[str], config: str | None) -> int:
    _begin("run", flags, logging.INFO)
    return _to_the_end(daemon.run(load_config(config)))


def node(flags: list[str], config: str | None) -> int:
    _begin("node", flags, logging.INFO)
    return _to_the_end(daemon.run(load_config(config), as_node=True))


def init(flags: list[str], config: str | None) -> int:
    from ..setup import wizard

    _begin("init", flags)
    return wizard.init(config_path(config))


def doctor(flags: list[str], config: str | None) -> int:
    from ..setup import doctor

    _begin("doctor", flags)
    return _to_the_end(doctor.doctor(load_config(config)))


def demo(flags: list[str], config: str | None) -> int:
    from ..setup.demo import night

    _begin("demo", [flag for flag in flags if flag != "--chat"])
    return _to_the_end(night.demo(load_config(config) if flags else None))


def nodes_setup(words: list[str], config: str | None) -> int:
    _begin("nodes setup", [])
    require_extra("fleet")
    from ..setup.nodes import setup

    return setup(load_config(config), words)


def _begin(name: str, unknown: list[str], level: int = logging.ERROR) -> None:
    if unknown:
        raise ConfigError(f"`{name}` does not take {unknown[0]!r}. See `threadwarden --help`.")
    log_file.keep_short()  # also where every start fails
    logs.set_up(level)
    sys.stdout.reconfigure(errors="replace")  # pyright: ignore[reportAttributeAccessIssue]


def _to_the_end(program: Coroutine[None, None, int | None]) -> int:
    gc.freeze()  # what is imported by now stays
    gc.set_threshold(1000)  # from here on garbage is memory, for as long as we run
    try:
        return asyncio.run(program) or 0
    except daemon.CannotRun as error:
        print(error, file=sys.stderr)
        return 1
