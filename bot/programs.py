"""The commands that are programs of their own."""

import asyncio
import logging
import sys

from . import logs
from .config.files import config_path
from .config.load import load_config
from .daemon import CannotRun, run
from .extras import require_extra


def start(name: str, config: str | None, flags: list[str]) -> int:
    logs.set_up(logging.INFO if name in ("run", "node") else logging.ERROR)
    sys.stdout.reconfigure(errors="replace")  # pyright: ignore[reportAttributeAccessIssue]
    try:
        if name == "init":
            from .setup.wizard import init

            return init(config_path(config))
        if name == "doctor":
            from .setup.doctor import doctor

            return asyncio.run(doctor(load_config(config)))
        if name == "demo":
            from .demo.night import demo

            return asyncio.run(demo(load_config(config) if "--chat" in flags else None))
        if name == "nodes":
            require_extra("fleet")
            from .fleet.setup import setup

            return setup(load_config(config), flags)
        asyncio.run(run(load_config(config), as_node=name == "node"))
    except CannotRun as error:
        print(error, file=sys.stderr)
        return 1
    return 0
