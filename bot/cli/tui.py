"""`tui` on the command line: checks what it needs before it loads Textual."""

import os
import sys

from ...templates.words import say
from ..config.extras import require_extra
from ..config.files import ConfigError


def tui(flags: list[str], config: str | None) -> int:
    if flags:
        raise ConfigError(say("tui.no_flags", given=flags[0]))
    require_extra("tui")
    # Textual draws on standard error.
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        print(say("tui.no_terminal"), file=sys.stderr)
        return 2

    from ..config.load import load_config
    from ..frontends.tui.app import Tui

    app = Tui(load_config(config).state_dir)
    app.run(mouse=False)  # no stray click presses anything, and the terminal still selects text
    return app.return_code or 0
