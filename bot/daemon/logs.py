"""The log on standard error, with secrets and control codes taken out of whole records."""

import logging
import sys

from ...adapters.store import damage
from ...templates.untrusted import safe
from ..engine.full_disk import OneLineAMinute


class _SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return safe(super().format(record))


def set_up(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_SafeFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    handler.addFilter(OneLineAMinute())
    # The bot is about to stop, and to say why in one line.
    handler.addFilter(
        lambda record: not damage.is_the_cause(record.exc_info and record.exc_info[1])
    )
    # Libraries stay at WARNING: below it they log URLs, and Telegram's hold the token.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("threadwarden").setLevel(level)
    # asyncio says this whenever a TLS link ends, and it calls for nothing.
    logging.getLogger("asyncio").addFilter(lambda record: "eof_received" not in str(record.msg))
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: logging.critical("Threadwarden crashed", exc_info=error)
