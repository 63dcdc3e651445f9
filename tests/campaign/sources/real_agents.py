"""The real Claude Code and `codex exec` on scripted models, for hooks and for transcripts."""

import re
import shutil
import signal
import uuid
from collections import Counter

from campaign.ledger import Play
from campaign.model import THREAD
from campaign.sources.own_process import NONCE, ProcessPart, ProcessScene

from harness.codex import ScriptedCodex
from harness.programs import CodexExec, ScriptedClaude
from harness.waiting import eventually
from harness.world import CODEX
from standins.messages_api import ECHO, MessagesApi, next_step, texts

_SESSION = re.compile(r"^session id: (\S+)\n", re.MULTILINE)


class NotingMessagesApi(MessagesApi):
    """The counterpart of `NotingModel`, whose reactions it shares."""

    def __init__(self, stage):
        super().__init__()
        self._stories, self.script_for = stage.ledger.stories, stage.model.script_for
        self.requests = self

    def append(self, request):
        heard = (message for message in request["messages"] if message["role"] != "assistant")
        said = "\n".join(text.partition(ECHO)[0] for each in heard for text, _ in texts(each))
        if named := THREAD.search(said):
            story = self._stories[named[1]]
            story.nonces |= Counter(nonce for _, nonce in NONCE.findall(said))
            story.plays.append(Play(*next_step(request["messages"], self.script_for)))


class RealScene(ProcessScene):
    program = None

    def env(self):
        return {}

    async def launch(self, prompt):
        kind, flags = self.rng.choice(self.part.programs[self.episode]), ()
        if kind is CodexExec:
            agent = self.part.codex
        else:
            agent = ScriptedClaude(self.temporary(self.part.root / self.name), self.part.claude)
            self.story.id = str(uuid.UUID(int=self.rng.getrandbits(128), version=4))
            flags = ("--session-id", self.story.id)
            self.part.prepare_claude(agent.home)
        self.story.source = f"{self.source}, {kind.__name__}"
        self.program = await self.stack.enter_async_context(
            kind(agent, self.cwd, self.env(), flags)
        )
        await self.program.launch(prompt)
        if kind is CodexExec:
            screen = self.program.screen
            self.story.id = (await eventually(lambda: _SESSION.search(screen()), screen, 120))[1]

    def kill(self):
        if self.program.exit_code() is None:
            self.program.signal(signal.SIGKILL)


class RealPart(ProcessPart):
    programs = None  # by episode: those that can play it

    @property
    def episodes(self):
        return tuple(self.programs)

    async def open(self, stack):
        self.claude = stack.enter_context(NotingMessagesApi(self.stage))
        await super().open(stack)
        home = self.root / "codex"
        self.codex = ScriptedCodex(CODEX, home, self.stage.model, "danger-full-access")
        self.codex.env = self.machine.codex.env | self.codex.env
        for database in self.stage.codex_databases:
            shutil.copy(database, home)

    def prepare_claude(self, home):
        """Before it starts in that home."""
