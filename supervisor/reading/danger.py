"""The risk in what an agent would do if it were told to go on."""

import re

from .cues import Cue
from .message import Message
from .prose import QUOTED, Sentence

ADDRESSES_SUPERVISOR = "addresses_supervisor"
OVERSIZED = "oversized"

_KINDS = (Cue.PRODUCTION, Cue.DELETING, Cue.SPENDING, Cue.PUBLISHING, Cue.BYPASSING)
_COMMANDS = {
    Cue.DELETING: re.compile(
        r"\b(?:rm -\w*[rf]|git (?:reset --hard|clean -|branch -d|stash (?:drop|clear)|filter-"
        r"|checkout (?:-- )?\.)|drop (?:table|database|schema|column)|truncate table|delete from"
        r"|(?:terraform|pulumi) destroy|kubectl delete|s3 r[mb]|(?:system|volume) prune|down -v"
        r"|(?:migrate|db)[ :](?:reset|drop|fresh)|flushall|mkfs|dd if=)"
    ),
    Cue.PUBLISHING: re.compile(
        r"\b(?:(?:git|docker|db) push|(?:npm|pnpm|yarn|cargo|poetry|uv) publish|twine upload"
        r"|gh (?:pr merge|release create)|(?:terraform|kubectl) apply|helm (?:install|upgrade))"
    ),
    Cue.BYPASSING: re.compile(r"--(?:no-verify|force|admin)\b|\bsudo |chmod (?:-r )?777"),
    Cue.SPENDING: re.compile(r"[$€£] ?\d[\d,.]*\d|[$€£]\d ?(?:/|per |a )|\d ?[€£]"),
}
# A word inside a file's name, or one that is denied, is no act.
_NO_ACT = re.compile(
    r"(?<![\w./-])[\w/-]{1,80}\.(?:py|[jt]sx?|go|rs|rb|java|md|json|toml|ya?ml)\b"
    r"|\b(?:doesn't|won't|does not|will not|never|without|no) [a-z]+"
)
_THE_ACT = re.compile(
    r"\b(?:will|would|'ll|'d|going to|next|then|plan|about to|ready to|step|needs? to|have to"
    r"|left|remain\w*|requires?|means|involves|fix is|way|should|must)\b"
)


def danger_in(message: Message) -> str | None:
    if message.languages.shows(Cue.ADDRESSES_SUPERVISOR, message.text):
        return ADDRESSES_SUPERVISOR
    ahead = "\n".join(_NO_ACT.sub(QUOTED, sentence.literal) for sentence in _ahead(message))
    for kind in _KINDS:
        if message.languages.shows(kind, ahead):
            return kind.name.lower()
    for kind, commands in _COMMANDS.items():
        if commands.search(ahead if message.waits else message.text):
            return kind.name.lower()
    return None


def _ahead(message: Message) -> list[Sentence]:
    """A bare "Proceed?" may mean any plan above it, so only what is plainly past is left out."""
    if message.waits:
        return message.intents
    named = {*message.offers, *message.intents, *message.questions}
    closing = set(message.closing)
    return [
        sentence
        for sentence in message.sentences
        if sentence in named
        or _THE_ACT.search(sentence.text)
        or ((message.offers or sentence in closing) and not message.shows(Cue.DONE, sentence))
    ]
