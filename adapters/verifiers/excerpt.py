"""The part of a failure's output that helps to fix it."""

import re

LIMIT = 2000
CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
TELLING = re.compile(
    r"^(?:E |> |_{3,} |\S+:\d+:)|\b(?:FAIL|ERROR|not ok|panicked|[Ee]xpected|Received)|[Ee]rror\b"
)


def useful_part(output: str) -> str:
    text = re.sub(r"([=_-])\1{9,}", r"\1\1\1", CONTROL.sub("", output))
    lines = [line.rstrip()[:300] for line in text.splitlines() if line.strip()]
    if len(whole := "\n".join(lines)) <= LIMIT:
        return whole
    # The first errors say why, and the end sums up.
    telling = dict.fromkeys(line for line in lines[:-5] if TELLING.search(line))
    start = "\n".join(telling)[: LIMIT * 2 // 3]
    return f"{start}\n…\n{whole[len(start) + 3 - LIMIT :]}".lstrip()
