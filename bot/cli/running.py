"""Starts a program that runs an event loop, such as the daemon."""

import gc
from collections.abc import Coroutine

from ..setup.output import Failed


def run_daemon(config: str | None, as_node: bool) -> int:
    from ..config.load import load_config
    from ..daemon.run import run

    start_logging("INFO")
    return run_async(run(load_config(config), as_node=as_node))


def start_logging(level: str = "ERROR") -> None:
    import logging

    from ..daemon import log_file, logs

    log_file.keep_short()  # before the config is read, since a start that fails is logged too
    logs.set_up(logging.getLevelNamesMapping()[level])


def run_async(program: Coroutine[None, None, int | None]) -> int:
    import asyncio

    from ..daemon.run import CannotRun

    gc.collect()
    gc.freeze()  # what is imported by now stays
    gc.set_threshold(1000)  # from here on garbage is memory, for as long as we run
    try:
        return asyncio.run(program) or 0
    except CannotRun as error:
        raise Failed(error) from None
