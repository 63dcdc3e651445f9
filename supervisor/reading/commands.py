"""Names the risk in a shell command. It goes by wording, so a script can hide one."""

import re

_GIT = r"git(?: -c \S+| --[\w-]+(?:=\S+)?)* "
DANGEROUS = {
    "deleting": re.compile(
        r"\b(?:rm (?:-\w+ )*-(?:\w*[rf]|-recursive)|find .{0,200} -delete|shred "
        rf"|{_GIT}(?:reset --hard|clean -|branch -d|stash (?:drop|clear)|filter-"
        r"|checkout (?:-- )?\.)|drop (?:table|database|schema|column)|truncate table|delete from"
        r"|(?:terraform|pulumi) destroy|kubectl delete|s3 r[mb]|(?:system|volume) prune|down -v"
        r"|(?:migrate|db)[ :](?:reset|drop|fresh)|flushall|mkfs|dd if=)"
    ),
    "publishing": re.compile(
        rf"\b(?:(?:{_GIT}|docker |db )push|(?:npm|pnpm|yarn|cargo|poetry|uv) publish|twine upload"
        r"|gh (?:pr merge|release create)|(?:terraform|kubectl) apply|helm (?:install|upgrade))"
    ),
    "bypassing": re.compile(
        r"--(?:no-verify|force|admin)\b|\bsudo |chmod (?:-r )?777|(?:curl|wget) .{0,300}\| ?\w*sh\b"
    ),
}


def dangers_of(command: str) -> tuple[str, ...]:
    text = " ".join(re.sub(r"""["'\\]""", "", command.lower()).split())
    return tuple(kind for kind, pattern in DANGEROUS.items() if pattern.search(text))
