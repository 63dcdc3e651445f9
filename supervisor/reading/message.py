"""Splits a Markdown message into sentences, and finds the cues in them in its own languages."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from . import asian, english, european
from .cues import Cue

OPENING = 3  # sentences
CLOSING = 3
LONGEST_CLOSING = 12
LONGEST_SENTENCE = 400  # characters
QUOTED = "§"  # stands in for code and quotations

_SAME = str.maketrans("’‘“”„‑ё。\r", '\'\'"""-е.\n')
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0f\ufeff]")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FENCE = re.compile(r"\s*(?:```|~~~)[`~]*([^`]*)$")
_LINK = re.compile(r"\[([^\[\]\n]{0,200})\]\([^()\n]{0,400}\)|https?://[^\s)]*[^\s).,?]")
_QUOTE = re.compile(r'`[^`\n]{1,300}`|"[^"\n]{1,300}"|「[^「」\n]{1,200}」|«[^«»\n]{1,200}»')
_BULLET = re.compile(r"(?:[-*+•]|\(?\d{1,3}[.)])\s+")
_DECORATION = re.compile(r"^[^\w`\"§¿「«\[]+")
_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)\)?\s+")
_QUESTION = re.compile(r"[?؟][^\w§]*$")
_HIDDEN_SPACE = "\x00"

_SPACED = {
    "en": english.WORDING,
    "pt": european.PORTUGUESE,
    "es": european.SPANISH,
    "fr": european.FRENCH,
    "de": european.GERMAN,
    "ru": european.RUSSIAN,
}
_UNSPACED = {"zh": asian.CHINESE, "ja": asian.JAPANESE, "ko": asian.KOREAN}
_SCRIPTS = {
    "ru": re.compile("[а-я]{2}"),
    "ko": re.compile("[가-힣]"),
    "ja": re.compile("[ぁ-ヿ]"),
    "zh": re.compile("[一-鿿]"),
}
_COMMON_WORDS = {
    "en": "the and is are to i it of with this that you in for all should shall",
    "pt": "não você que os um uma com para está foi eu quer posso vou pronto feito testes já "
    "agora da em concluída concluído devo qual ou preciso",
    "es": "el los las una con para está que he puedo quieres voy listo hecho pruebas ahora del "
    "y la continúo sigo necesito qué cuál",
    "fr": "le les des une est je j vous tu que pas avec pour et la du c sont dois veuillez",
    "de": "der die das ist ich und nicht mit soll sind ein eine den bitte fertig erledigt auf",
}
_MARKERS = {name: frozenset(words.split()) for name, words in _COMMON_WORDS.items()}
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Sentence:
    text: str  # with `QUOTED` in place of code and quotations
    literal: str  # with code and quotations kept
    listed: bool  # in a list or a table
    question: bool


class Message:
    def __init__(self, text: str) -> None:
        self.text = _normalised(text)
        self.sentences = _sentences(self.text)
        self.languages = _languages(" ".join(sentence.text for sentence in self.sentences))

    def shows(self, cue: Cue, sentence: Sentence) -> bool:
        text = sentence.text
        if len(text) > LONGEST_SENTENCE:  # some cues take time by the square of the length
            text = f"{text[: LONGEST_SENTENCE // 2]} {text[-LONGEST_SENTENCE // 2 :]}"
        return self.matches(cue, text)

    def matches(self, cue: Cue, text: str) -> bool:
        return any((p := _pattern(name, cue)) and p.search(text) for name in self.languages)

    def has(self, cue: Cue, among: Iterable[Sentence]) -> bool:
        return any(self.shows(cue, sentence) for sentence in among)

    def having(self, cue: Cue, among: Iterable[Sentence]) -> list[Sentence]:
        return [sentence for sentence in among if self.shows(cue, sentence)]

    @cached_property
    def opening(self) -> list[Sentence]:
        return self.sentences[:OPENING]

    @cached_property
    def closing(self) -> list[Sentence]:
        """The last few sentences of running text, with the lists among them."""
        running = [at for at, sentence in enumerate(self.sentences) if not sentence.listed]
        start = running[-CLOSING] if len(running) >= CLOSING else 0
        tail = self.sentences[start:]
        return [s for at, s in enumerate(tail) if not s.listed or len(tail) - at <= LONGEST_CLOSING]

    @cached_property
    def edges(self) -> list[Sentence]:
        return list(dict.fromkeys([*self.opening, *self.closing]))

    @cached_property
    def questions(self) -> list[Sentence]:
        return [s for s in self.sentences if s.question or self.shows(Cue.QUESTION, s)]

    @cached_property
    def offers(self) -> list[Sentence]:
        return self.having(Cue.OFFER, dict.fromkeys([*self.closing, *self.questions]))

    @cached_property
    def intents(self) -> list[Sentence]:
        """The sentences in which the agent says what it will do, without asking."""
        return [
            sentence
            for sentence in self.closing
            if sentence not in self.offers
            and (self.shows(Cue.INTENT, sentence) or self.shows(Cue.STAGE, sentence))
        ]

    @cached_property
    def waits(self) -> bool:
        return not self.offers and self.has(Cue.WAITS, self.closing)

    @cached_property
    def requests(self) -> list[Sentence]:
        """The sentences in which the agent wants something from the person."""
        asked = self.having(Cue.REQUEST, self.edges)
        return [sentence for sentence in asked if not self.shows(Cue.COURTESY, sentence)]


def _normalised(text: str) -> str:
    text = _COLOUR.sub("", text).replace("\r\n", "\n").replace(_HIDDEN_SPACE, " ")
    text = re.sub("([。？！])(?![」）)])", r"\1 ", text)
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).lower().translate(_SAME)


def _sentences(text: str) -> list[Sentence]:
    found = []
    for line in _outside_code(text.split("\n")):
        line = line.strip()
        if line.startswith(">"):
            continue
        line = _LINK.sub(lambda link: link[1] or QUOTED, line.replace("**", ""))
        bullet = _BULLET.match(line)
        listed = bool(bullet) or line.startswith("|")
        line = line[bullet.end() :] if bullet else line
        # Hide the spaces in quotations, so that no sentence ends inside one.
        line = _QUOTE.sub(lambda quote: quote[0].replace(" ", _HIDDEN_SPACE), line)
        for part in _BREAK.split(line):
            if literal := " ".join(_DECORATION.sub("", part).replace(_HIDDEN_SPACE, " ").split()):
                said = _QUOTE.sub(QUOTED, literal)
                found.append(Sentence(said, literal, listed, bool(_QUESTION.search(said[-20:]))))
    return found


def _outside_code(lines: list[str]) -> list[str]:
    """Drop code blocks. Fences are paired from the end, since the middle may have been cut."""
    kept: list[str] = []
    block: list[str] | None = None
    for line in reversed(lines):
        fence = _FENCE.match(line)
        if not fence:
            if line.strip():
                (kept if block is None else block).append(line)
        elif block is not None:
            # Some agents draw a box around their closing question.
            if not kept and block and block[0].rstrip().endswith("?") and not fence[1].strip():
                kept += block
            block = None
        elif not fence[1].strip():
            block = []
    return [*kept, *(block or [])][::-1]


def _languages(prose: str) -> list[str]:
    """Name the message's languages. English is always one, since agents mix it into any other."""
    names = [name for name, script in _SCRIPTS.items() if script.search(prose)]
    if "ja" in names and "zh" in names:
        names.remove("zh")
    words = set(_WORD.findall(prose))
    votes = {name: len(words & markers) for name, markers in _MARKERS.items()}
    most = max(votes.values())
    if most and votes["en"] < most:
        names += [name for name, count in votes.items() if count == most]
    return ["en", *names]


@cache
def _pattern(language: str, cue: Cue) -> re.Pattern[str] | None:
    lines = (_SPACED.get(language) or _UNSPACED[language]).get(cue, "").strip().splitlines()
    if not lines:
        return None
    either = "|".join(line.strip() for line in lines)
    if language in _SPACED:
        either = rf"(?<!\w)(?=\S)(?:{either})(?:(?<!\w)|(?!\w))"
    return re.compile(either, re.MULTILINE)
