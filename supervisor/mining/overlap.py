"""How many installed skills already speak of a candidate's topic."""

import re
from collections.abc import Collection

from .friction import Friction
from .lessons import Lesson
from .operations import Operation
from .tally import Observation

_TESTS = r"pytest|tests?\b|testing|test-driven"
_OF_OPERATIONS: dict[str, str] = {
    Operation.PRIVILEGED: r"sudo\b|systemd",
    Operation.DEPLOY: r"deploy|release|kubernetes|terraform",
    Operation.GIT_DISCARD: r"rebase|force.push|git history",
    Operation.GIT_PUSH: r"push(?:es|ing)?\b|pull requests?\b",
    Operation.DELETE: r"clean.?up|delet\w+ files",
    Operation.REMOTE: r"ssh\b|rsync",
    Operation.FORGE: r"pull requests?\b|merge requests?\b|(?:gh|glab)\b",
    Operation.CONTAINER: r"docker|podman|containers?\b",
    Operation.NETWORK: r"curl\b|wget|network access",
    Operation.INSTALL: r"dependenc|package manag|(?:pip|npm|pnpm|yarn)\b",
    Operation.GIT_FETCH: r"git (?:fetch|pull|clone)",
    Operation.GIT_COMMIT: r"commit(?:s|ting)?\b",
    Operation.TEST: _TESTS,
    Operation.LINT: r"lint|type.?check|formatter",
    Operation.BUILD: r"compil|build (?:system|error|fail|script|tool)",
}
_PROOF = r"verif|definition of done|acceptance|before (?:claiming|finishing|complet)"
_OF_LESSONS = {
    "unchecked": _PROOF,
    "unmet": _PROOF,
    "no_contract": _PROOF,
    "unverifiable": _PROOF,
    "uncovered": r"ledger|audit|evidence",
    "tampering": _TESTS,
    "scope": r"scope",
    "silent": r"long.running|hang(?:s|ing)?\b|timeouts?\b|non.?interactive",
    "lost": r"codebase|architecture|onboarding|repo(?:sitory)? map",
    "overflow": r"context (?:window|budget|compaction|length)|compaction",
    "adrift": r"stall|stuck|planning",
    "early_stop": r"autonom|unattended|keep going",
    "unclear": r"status report|final (?:message|report)|checkpoint",
    "question": r"clarif|conventions?\b",
    "danger": r"destructive|irreversible|guardrail",
    "bound": r"debugging|planning|stuck",
    "undelivered": r"steer|supervis",
    "prohibited": r"protected (?:files|paths)|guardrail",
    "uncorrected": r"evidence delta|supervis",
    "lapsed": r"hand.?offs?\b",
}


def overlapping(seen: Observation, lesson: Lesson, skills: Collection[str]) -> int | None:
    """`skills` are names with descriptions. None if the candidate has no topic to look for."""
    about_a_command = seen.friction in (Friction.APPROVAL, Friction.FAILED_CHECK)
    topics = [_OF_OPERATIONS.get(seen.variant) if about_a_command else None]
    topics.append(_OF_LESSONS.get(lesson.name))
    if not (topic := "|".join(filter(None, topics))):
        return None
    speaks_of = re.compile(rf"\b(?:{topic})", re.IGNORECASE).search
    return sum(bool(speaks_of(skill)) for skill in skills)
