"""The commands that are programs of their own."""

import asyncio
import logging
import sys

from . import logs
from .config.files import config_path
from .config.load import load_config
from .daemon import CannotRun, run


def start(name: str, config: str | None, flags: list[str]) -> int:
    logs.set_up(logging.INFO if name == "run" else logging.ERROR)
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
        asyncio.run(run(load_config(config)))
    except CannotRun as error:
        print(error, file=sys.stderr)
        return 1
    return 0
