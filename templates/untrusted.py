"""Makes text from agents and users safe to show: no secrets, no control codes, not too long."""

import re
import unicodedata
from functools import lru_cache

REDACTED = "[redacted]"

_our_secrets: set[str] = set()
_SECRET_SHAPES = re.compile(
    r"""
      -----BEGIN\ [A-Z ]{0,30}PRIVATE\ KEY-----
      [\s\S]*?(?:-----END\ [A-Z ]{0,30}PRIVATE\ KEY-----|\Z)
    | (?<![0-9])[0-9]{6,12}:[A-Za-z0-9_-]{30,}
    | (?<![A-Za-z0-9])(?:xox[a-z]|xapp|glpat)-[A-Za-z0-9_-]{8,}
    | (?<![A-Za-z0-9])(?:sk|rk)[-_](?=[\w-]{0,60}[A-Za-z0-9]{16}|[\w-]{48})[A-Za-z0-9_-]+
    | (?<![A-Za-z0-9])(?:gh[pousr]|github_pat|npm|hf)_[A-Za-z0-9]{20}[A-Za-z0-9_]*
    | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[A-Za-z0-9_-]{35} | pypi-[A-Za-z0-9_-]{40,}
    | (?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+
    | (?<=hooks\.slack\.com/services/)[\w/]+
    """,
    re.VERBOSE,
)
_NAMED_SECRET = re.compile(
    r"""
    ( (?:passw(?:or)?d|secret|token|(?:api|access|private|secret)[_-]?key)["']?
      (?:=(?!=)|\ =\ (?=["'])|:\ ?(?=["']|\S{0,64}[0-9]))
    | --(?:password|token|api-key|secret)[ ]
    | \b(?:bearer|authorization:\ basic)[ ](?=[\w.~+/=-]{8})(?!(?-i:[a-z]{8,15})(?![\w~+/=-]))
    )
    # Not a variable, a call, an index, or an argument that is passed on.
    (?! ["']?[$\[] | [\w.]{1,80}[(\[]
      | (?:[a-z_.]{0,40}(?:password|secret|token|key)|none|null|true|false)[,)] )
    (?:"[^"\n]{4,}+"|'[^'\n]{4,}+'|[^\s"'&;,]{4,})
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SECRET_NAME = re.compile("passw|secret|token|key|bearer|authorization")  # one is in each of those
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)(?!\$)[^\s/@]{1,500}(?=@)")
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]+=)(["']?)[\w.@%+/:=-]+\2(?!\S)""")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_UNUSUAL = re.compile(r"[^\n\t -~]+")
_JOINERS = "\u200c\u200d"  # part of ordinary Persian, Indic and emoji text
_CONTROLS = ("Cc", "Cf", "Cs", "Zl", "Zp")
_MOST_MARKS = 6  # on one letter; a taller pile covers its neighbours


def protect(secret: str) -> None:
    """Never show this value, whatever its shape."""
    if len(secret) >= 6:
        _our_secrets.add(secret)
        _redact_short.cache_clear()


def redact(text: str) -> str:
    return _redact_short(text) if len(text) <= 200 else _redact(text)


@lru_cache(maxsize=2048)  # a long list names the same folders and branches over and over
def _redact_short(text: str) -> str:
    return _redact(text)


def _redact(text: str) -> str:
    for secret in sorted(_our_secrets, key=len, reverse=True):  # one may hold another
        text = text.replace(secret, REDACTED)
    if _UUID.fullmatch(text):  # no shape below fits one
        return text
    text = _SECRET_SHAPES.sub(REDACTED, text)
    text = _URL_PASSWORD.sub(_after_its_name, text)
    if text.isascii() and not _SECRET_NAME.search(text.lower()):  # several times as quick
        return text
    return _NAMED_SECRET.sub(_after_its_name, text)


def _after_its_name(match: re.Match[str]) -> str:
    return match[1] + REDACTED


def hides_only_values(text: str) -> bool:
    """Whether redacting hides nothing but plain words after `NAME=`, which no shell would run."""
    redacted = redact(text)
    return redacted == text or redacted == _ASSIGNMENT.sub(_redacted_whole, text)


def _redacted_whole(match: re.Match[str]) -> str:
    hidden = match[1] + REDACTED
    return hidden if redact(match[0]) == hidden else match[0]


def visible(text: str) -> str:
    """Spell out what a screen would obey or hide: escapes, direction marks, lone surrogates."""
    if text.isascii() and text.isprintable():
        return text
    return _UNUSUAL.sub(_escaped, text.replace("\r\n", "\n"))


def _escaped(match: re.Match[str]) -> str:
    """Escape what is unsafe in a run of non-ASCII text, including a joiner at either end."""
    run, shown, marks = match[0], [], 0
    kinds = [*map(unicodedata.category, run), "Cc"]  # the last stands for what is on either side
    for at, char in enumerate(run):
        marks = marks + 1 if kinds[at] in ("Mn", "Me", "Cf") else 0
        if char in _JOINERS:  # a terminal may swallow the letter that follows one
            at_an_end = kinds[at - 1] in _CONTROLS or kinds[at + 1] in _CONTROLS
            hidden = at_an_end or marks >= _MOST_MARKS
        else:
            hidden = kinds[at] in _CONTROLS or marks > _MOST_MARKS
        shown.append(ascii(char)[1:-1] if hidden else char)
    return "".join(shown)


def storable(text: str) -> str:
    """Replace half a surrogate pair, which a cut can leave and UTF-8 cannot hold, with U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def safe(text: str) -> str:
    return visible(redact(text))


def label(text: object, most: int = 40) -> str:
    """Return the text as one short, safe line."""
    line = safe(" ".join(str(text)[:2000].split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"
