"""`doctor`'s checks of what would stop a project's tasks."""

import os
import shutil

from ...adapters.repository import Repository
from ...adapters.verifiers.git import repository_root
from ...supervisor.model.enums import Action
from ...supervisor.model.policy import Project, Rule
from ...templates.words import say
from ..config.load import Config
from .findings import Finding, found


async def check(config: Config) -> list[Finding]:
    has_named = bool(config.policy.contracts)
    projects = [(rule, rule.project) for rule in config.policy.rules if rule.project]
    return [finding for pair in projects for finding in await _project(*pair, has_named)]


async def _project(rule: Rule, project: Project, has_named: bool) -> list[Finding]:
    name, base, troubles = project.name, project.base, list[Finding]()
    if not (os.path.isdir(rule.folder) and (root := repository_root(rule.folder))):
        troubles.append(Finding("fail", "tasks", say("refusals.no_repository", project=name)))
    else:
        repository = Repository(root, os.environ)
        base = base or await repository.current_branch()
        if not (base and await repository.tip(base)):
            level = "fail" if base else "warn"  # a detached HEAD usually passes
            troubles.append(
                Finding(level, "tasks", say("refusals.no_base", project=name, base=base))
            )
    if rule.contract is None:
        level = "warn" if has_named else "fail"
        troubles.append(found(level, "tasks", "no_finish_line", project=name, has_named=has_named))
    for action in (Action.START, Action.CONTINUE, Action.PROMOTE):
        if not rule.allow.get(action):
            text = say("queue.no_grant", project=name, action=action)
            troubles.append(Finding("fail" if action is Action.START else "warn", "tasks", text))
    if project.pull_requests and not shutil.which("gh"):
        troubles.append(found("fail", "tasks", "no_gh", project=name))
    return troubles or [found("ok", "tasks", "takes_tasks", project=name, base=base)]
