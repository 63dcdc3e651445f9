"""Follows Claude Code, and Codex outside its daemon, through the hooks that they run.

An event goes from `threadwarden_hook` through `calls` and `agent` to its thread's `follower`.
"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from pydantic import AfterValidator

from ....supervisor.model.enums import Source
from ...settings import Duration
from ..table import Adapter, Context, SourceTable

LONGEST_WAIT = 23 * 3600  # an agent gives its hook a day


def _short_enough_to_wait(seconds: float) -> float:
    if seconds > LONGEST_WAIT:
        raise ValueError(f'needs at most "{LONGEST_WAIT // 3600}h"')
    return seconds


class HooksTable(SourceTable):
    name = "hooks"
    always = True

    wait: Annotated[Duration, AfterValidator(_short_enough_to_wait)] = 3600

    def adapters(self, context: Context) -> Iterator[Adapter]:
        from .agent import HookAgent

        for source in (Source.CLAUDE_CODE, Source.CODEX_HOOKS):
            yield Adapter(source, partial(HookAgent, source, context, self.wait))
