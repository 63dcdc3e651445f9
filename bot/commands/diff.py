"""`diff`: a thread's change, as text on the command line and as a file in a chat."""

from dataclasses import asdict

from ...adapters.messages import Attachment, Card, Section
from ...adapters.verifiers.patches import Patch
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import ErrorCode, Refusal
from ...supervisor.model.verbs import Verb
from ...supervisor.model.watch import Watch
from ...templates.untrusted import visible
from ..paging.cards import named
from .context import Bot, Facts, Origin, Reply, fetch_excerpt, handler, on_its_machine


@handler(Verb.DIFF)
async def diff(bot: Bot, command: Command, origin: Origin) -> Reply:
    watch = bot.target(command)
    patch, _ = await fetch_excerpt(bot, watch, command, origin, "patch", Patch)
    text, notes = visible(patch.text), origin.say("replies.diff_notes", watch=watch, patch=patch)
    data = {"ok": True, "handle": watch.handle, "diff": text, "files": patch.files}
    data |= {"leftOut": patch.too_large, "redacted": patch.redacted, "notes": notes.splitlines()}
    if origin.chat is None:  # git and patch skip what stands above the first file
        lines = [f"# {note}" for note in notes.splitlines()] + [text.removesuffix("\n")]
        return Reply(data, Card((Section("\n".join(filter(None, lines))),)), handle=watch.handle)
    title = Section(origin.say("replies.diff", watch=named(watch, True), patch=patch), "title")
    sections = (title, Section(notes)) if notes and patch.files else (title,)
    file = Attachment(f"{watch.handle}.diff", text) if text else None
    return Reply(data, Card(sections, file=file), handle=watch.handle)


@on_its_machine(Verb.DIFF)
async def _diff(bot: Bot, watch: Watch, command: Command, origin: Origin) -> Facts:
    if bot.contract_jobs is None:
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "not_running")
    if (task := watch.task) and not (task.worktree and watch.work.baseline):
        raise Refusal(ErrorCode.WRONG_STATE, "task_state", task=task.id, phase=task.phase)
    page = watch.page(command.page)
    if command.page and not (page and page.cause.verification):
        raise Refusal(ErrorCode.WRONG_STATE, "stale")
    if patch := await bot.contract_jobs.patch(watch, page.cause.verification if page else None):
        return {"patch": asdict(patch)}
    raise Refusal(ErrorCode.STATE_UNAVAILABLE, "no_diff")
