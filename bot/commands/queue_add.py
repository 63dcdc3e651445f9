"""`queue add`: checks each task of a command, and then stores all of them or none."""

import os
import secrets
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from ...adapters.agents.sanitizing import gist
from ...adapters.agents.table import LOCAL
from ...adapters.messages import Card, Section
from ...supervisor.model.commands import Command
from ...supervisor.model.enums import Action, ErrorCode, Refusal, Source
from ...supervisor.model.policy import Rule
from ...supervisor.model.step import Event
from ...supervisor.model.task import Obstructed, Task
from ...supervisor.model.verbs import Verb
from ...supervisor.model.work import Work
from ...supervisor.queue.tasks import task_of
from ...templates.untrusted import safe
from ...templates.words import say
from ..paging.cards import named
from . import checklist, grammar
from .context import Bot, Facts, Origin, Reply, as_worded, handler
from .finish_lines import known_contract, require_commands, tests_named
from .status import fitting

LONGEST_TASK = 4000
MOST_OPEN_TASKS = 1000
PREVIOUS = "previous"  # for `--after` in a checklist


@handler(Verb.QUEUE_ADD)
async def queue_add(bot: Bot, command: Command, origin: Origin) -> Reply:
    node = _node_of(bot, command.project)
    if node is None:
        facts = await add(bot, command, origin)
    else:
        from ..fleet import orders

        assert bot.gateway
        bot.require_the_machine()
        flags = tuple((n, _key_of(bot, v) if n == "after" else v) for n, v in command.flags)
        project = (command.project or "").rpartition(":")[2]
        sender = orders.Sender(origin.caller, origin.id, readable=False, waits=False)
        sent = orders.send_to(
            bot.gateway, node, replace(command, project=project, flags=flags), sender
        )
        about = {"node": node, "handle": project, "thread_id": "", "source": Source.CODEX}
        try:
            facts = cast(Facts, await as_worded(sent, about, command, origin))
        except Refusal as refusal:
            raise Refusal(refusal.code, refusal.why, **about | refusal.details) from None
    added = [watch for key in facts.get("tasks", []) if (watch := bot.engine.tasks.get(str(key)))]
    if not added:
        raise Refusal(ErrorCode.STATE_UNAVAILABLE, "node_no_result", node=node, handle="")
    lines = [
        origin.say("queue.added", watch=named(watch, origin.viewer.excerpts)) for watch in added
    ]
    notes = [*facts.get("notes", []), origin.say("queue.not_running") * (bot.contract_jobs is None)]
    text = "\n".join([*fitting(lines, origin), *filter(None, map(safe, map(str, notes)))])
    ids = [task_of(watch).id for watch in added]
    return Reply({"ok": True, "task": ids[0], "tasks": ids}, Card((Section(text),)))


def _node_of(bot: Bot, project: str | None) -> str | None:
    """The node that has this project, unless this machine has. NODE:PROJECT names one outright."""
    if bot.gateway is None or project is None or project in bot.engine.policy.projects:
        return None
    node_id, _, name = project.rpartition(":")
    nodes = [n.id for n in bot.gateway.pairing if name in n.projects and node_id in ("", n.id)]
    if nodes[1:]:
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "several_projects", given=name, nodes=nodes)
    return nodes[0] if nodes else None


def _key_of(bot: Bot, name: str) -> str:
    if name.lower() == PREVIOUS:
        return name
    if (watch := bot.lookup(name)) is None or watch.task is None:
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "unknown_task", given=name[:80])
    return watch.task.key


def _commands(bot: Bot, command: Command) -> list[Command]:
    """One for each task. An item's own options follow the command's."""
    listed = "\n".join(command.values("file"))
    if not (listed or checklist.is_checklist(command.text)):
        return [command]
    found, after_done = [], False
    for item in checklist.items(listed or command.text):
        line, flags = grammar.task_options(grammar.split(item.line))
        if after_done:  # there is nothing left to wait for
            flags = [flag for flag in flags if (flag[0], flag[1].lower()) != ("after", PREVIOUS)]
        after_done = item.done
        heading = (
            item.heading.lower() if item.heading.lower() in bot.engine.policy.projects else None
        )
        own = {"text": f"{line}\n{item.detail}".strip(), "flags": (*command.flags, *flags)}
        found += [] if item.done else [replace(command, project=command.project or heading, **own)]
    if not found:
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "no_items")
    return found


def _rule(bot: Bot, name: str | None, origin: Origin) -> Rule:
    projects = bot.engine.policy.projects
    if chat := origin.chat:
        may_use = partial(bot.pager.audience.may_use, chat, origin.caller.user)
        projects = {name: rule for name, rule in projects.items() if may_use(rule)}
    only = next(iter(projects)) if len(projects) == 1 else ""
    if rule := projects.get(name or only):
        return rule
    nodes = bot.gateway.pairing if bot.gateway and bot.sees_the_machine else ()
    valid = [*projects, *(f"{node.id}:{each}" for node in nodes for each in node.projects)]
    raise Refusal(
        ErrorCode.INVALID_ARGUMENT, "unknown_project", given=(name or "")[:80], valid=valid
    )


async def _base(bot: Bot, rule: Rule) -> str:
    assert rule.project and bot.worktrees
    try:
        repository = bot.worktrees.repository(rule.folder)
    except Obstructed:
        raise Refusal(ErrorCode.NOT_WARRANTED, "no_repository", project=rule.project.name) from None
    base = rule.project.base or await repository.current_branch()
    if not (base and await repository.tip(base)):
        raise Refusal(
            ErrorCode.NOT_WARRANTED, "no_base", project=rule.project.name, base=base or ""
        )
    return base


async def add(bot: Bot, command: Command, origin: Origin) -> Facts:
    """Runs on the project's own machine."""
    engine, commands = bot.engine, _commands(bot, command)
    room = MOST_OPEN_TASKS - sum(not w.task.closed for w in engine.watches.at_hand() if w.task)
    if len(commands) > room:
        raise Refusal(ErrorCode.NOT_WARRANTED, "queue_full", most=MOST_OPEN_TASKS)
    checked: list[tuple[Task, Rule, str | None, tuple[str, ...]]] = []
    bases: dict[str, str] = {}
    for each in commands:
        rule, passes = _rule(bot, each.project, origin), tests_named(each)
        assert rule.project
        if not 0 < len(each.text) <= LONGEST_TASK:
            facts = {"what": "task", "length": len(each.text), "most": LONGEST_TASK}
            raise Refusal(
                ErrorCode.INVALID_ARGUMENT, "too_long" if each.text else "no_items", **facts
            )
        name = known_contract(bot, [None, *each.values("contract")][-1])
        if (contract := engine.policy.contracts.get(name or "", rule.contract)) is None:
            raise Refusal(ErrorCode.NOT_WARRANTED, "no_finish_line", project=rule.project.name)
        if passes:
            require_commands(contract)
        project, after = rule.project.name, _after(bot, each, checked[-1][0] if checked else None)
        bases[project] = bases.get(project) or await _base(bot, rule)
        key, proof = f"task-{secrets.token_hex(8)}", not each.values("no-proof")
        checked.append(
            (Task("", key, project, bases[project], each.text, proof, after), rule, name, passes)
        )
    notes = []
    with engine.store.db.transaction():
        for task, rule, name, passes in checked:
            watch = engine.create_task(LOCAL, rule.folder, task)
            with engine.step(watch) as step:
                watch.main_cwd, watch.contract_name, watch.passes = rule.folder, name, passes
                watch.work, watch.recent.task = Work(fixed=True), gist(task.text)
                step.note(Event.QUEUED, origin.caller)
            notes += _notes(task, rule, passes)
        origin.consume()
    return {"tasks": [task.key for task, *_ in checked], "notes": [*dict.fromkeys(notes)][:10]}


def _after(bot: Bot, command: Command, previous: Task | None) -> str | None:
    """A task can wait only for one that is there already, so no cycle can arise."""
    if len(given := command.values("after")) > 1:
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "one_after")
    if given and given[0].lower() == PREVIOUS:
        return previous and previous.key
    watch = bot.lookup(given[0]) if given else None
    if given and not (watch and watch.task and not watch.remote):
        raise Refusal(ErrorCode.INVALID_ARGUMENT, "unknown_task", given=given[0][:80])
    return watch and task_of(watch).key


def _notes(task: Task, rule: Rule, passes: tuple[str, ...]) -> list[str]:
    """What is better heard now than in the morning."""
    files = {name.partition("::")[0] for name in passes if "::" in name or "/" in name}
    missing = sorted(file for file in files if not os.path.exists(Path(rule.folder, file)))
    notes = [say("queue.no_such_file", file=file) for file in missing]
    lacks = [a for a in (Action.START, Action.CONTINUE, Action.PROMOTE) if not rule.allow.get(a)]
    return notes + [say("queue.no_grant", action=action, project=task.project) for action in lacks]
