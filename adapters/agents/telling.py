"""What every adapter does to an agent's words and commands before the rules see them."""

import hashlib
import json
import re
from typing import Any

KEPT_WORDS = 8000
TEST_RUNNER = re.compile(r"\b(?:pytest|unittest|tox|jest|vitest|rspec|ctest|phpunit|test)\b")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def ends(text: str) -> str:
    if len(text) <= KEPT_WORDS:
        return text
    # Cutting at spaces never leaves half a secret, which redaction would not recognise.
    head, tail = text[:1000].rpartition(" ")[0], text[1010 - KEPT_WORDS :]
    return f"{head} [...] {re.sub(r'^[!-~]{1,500}', '', tail)}"


def with_options(question: str, options: list[dict[str, Any]]) -> str:
    """A button holds only an option's label, so what describes it goes under the question."""
    explained = [
        f"{option['label']}: {option['description']}"
        for option in options
        if option.get("description") not in (None, "", option["label"])
    ]
    return "\n".join([question, *explained])
