"""Classifies a command or an approval as one of a closed list, keeping none of its words."""

import re
import zlib
from enum import StrEnum

from ..model.requests import APPROVALS, Request, RequestKind

LONGEST = 2000


class Operation(StrEnum):
    PRIVILEGED = "privileged command"
    DEPLOY = "deployment or release"
    GIT_DISCARD = "git history rewrite"
    GIT_PUSH = "git push"
    DELETE = "file deletion"
    REMOTE = "remote shell"
    FORGE = "code host call"
    CONTAINER = "container command"
    NETWORK = "network request"
    INSTALL = "package install"
    OTHER = "other command"
    GIT_FETCH = "git fetch"
    GIT_COMMIT = "git commit"
    TEST = "test run"
    LINT = "lint or type check"
    BUILD = "build"
    FILE_CHANGE = "file change"
    PERMISSIONS = "extra permissions"
    TOOL = "tool call"


ROUTINE = frozenset(
    {Operation.GIT_FETCH, Operation.GIT_COMMIT, Operation.TEST, Operation.LINT, Operation.BUILD}
)
UNNAMED = frozenset({Operation.OTHER, Operation.TOOL})

_TASK = r"(?:make|just|npm|pnpm|yarn|bun|cargo|go|mvn|gradlew?|dotnet|mix|rake)(?: run)?"
# Left uncompiled until an approval is paged, since every start of the rules imports this.
_PATTERNS = {
    Operation.PRIVILEGED: r"sudo|doas|su|systemctl|launchctl",
    Operation.DEPLOY: rf"{_TASK} (?:deploy|publish|release)|twine|kubectl|helm|terraform|pulumi"
    r"|aws|gcloud|az|fly|vercel|(?:uv|poetry) publish|deploy",
    Operation.GIT_DISCARD: r"git (?:push(?: \S+)* (?:-f|--force|--delete)|reset|rebase|clean)",
    Operation.GIT_PUSH: r"git push",
    Operation.DELETE: r"rm|rmdir|shred|find .* -delete",
    Operation.REMOTE: r"ssh|scp|sftp|rsync",
    Operation.FORGE: r"gh|glab",
    Operation.CONTAINER: r"docker|podman",
    Operation.NETWORK: r"curl|wget",
    Operation.INSTALL: r"(?:pip3?|pipx|uv|uv pip|poetry|npm|pnpm|yarn|bun|cargo|go|gem|bundle"
    r"|composer|brew|apt|apt-get|dnf|apk|conda)(?: -\S+)* (?:install|add|sync|ci|i|get)",
    Operation.GIT_FETCH: r"git (?:fetch|pull|clone|ls-remote)",
    Operation.GIT_COMMIT: r"git (?:add|commit)",
    Operation.TEST: rf"{_TASK} (?:test|nextest)|pytest|unittest|tox|nox|jest|vitest|mocha|rspec"
    r"|phpunit|ctest|playwright test",
    Operation.LINT: rf"{_TASK} (?:lint|clippy|vet|fmt|typecheck)|ruff|mypy|pyright|flake8|pylint"
    r"|black|eslint|prettier|tsc|rubocop|shellcheck",
    Operation.BUILD: rf"{_TASK} (?:build|compile)|make$|cmake|ninja",
}
_WRAPPERS = (
    r"(?:\w+=\S* |(?:\S*/)?(?:env|time|npx|uvx|timeout \S+|python[\d.]* -m|(?:ba|z)?sh -l?c"
    r"|(?:uv|poetry|pipenv) run|(?:bundle|pnpm) exec) )*(?:\S*/)?"
)
_GLUE = r"(?:cd|echo|true|head|tail|grep|wc|git (?:status|diff|log))(?: |$)"
_BY_KIND = {
    RequestKind.FILE_CHANGE: Operation.FILE_CHANGE,
    RequestKind.PERMISSIONS: Operation.PERMISSIONS,
    RequestKind.CONFIRMATION: Operation.TOOL,
}


def operation(command: str) -> Operation:
    """Classify a command by its gravest part, so that it is routine only if all of it is."""
    found = {Operation.OTHER} if len(command) > LONGEST else set()
    # A commit's message may hold anything, and runs nothing unless it substitutes.
    text = re.sub(r""" -a?m (?:'[^']*'|"[^"$`]*")|\d?>&\d""", "", command[:LONGEST])
    for part in re.split(r"[;&|\n`()]", text):
        part = " ".join(re.sub(r"""["']""", "", part).split())
        part = re.sub(f"^{_WRAPPERS}", "", part)
        part = re.sub(r"^git(?: -C \S+)+", "git", part)
        if part and not re.match(_GLUE, part):
            fits = (name for name, form in _PATTERNS.items() if re.match(rf"(?:{form})\b", part))
            found.add(next(fits, Operation.OTHER))
    return next((name for name in Operation if name in found), Operation.OTHER)


def approval_facts(request: Request | None) -> dict[str, object]:
    """Describe an approval for the journal, which a node shares even if it shares no words."""
    if request is None or request.kind not in APPROVALS:
        return {}
    asked = _BY_KIND.get(request.kind) or operation(request.text)
    if not request.text and "network" in dict(request.terms):
        asked = Operation.NETWORK
    if asked not in UNNAMED:
        return {"asked": asked}
    # Sixteen bits tell one command from another, and are too few to recover it from.
    text = request.text.partition("\n")[0] if asked is Operation.TOOL else request.text
    return {"asked": asked, "group": zlib.crc32(text.encode(errors="replace")) & 0xFFFF}
