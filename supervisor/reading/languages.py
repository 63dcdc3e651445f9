"""Which languages a message is read in. A pattern is compiled when it is first needed."""

import re
from functools import cache

from . import asian, english, european
from .cues import Cue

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


class Languages:
    """English is always one, since agents mix it into every other."""

    def __init__(self, prose: str) -> None:
        names = [name for name, script in _SCRIPTS.items() if script.search(prose)]
        if "ja" in names and "zh" in names:
            names.remove("zh")
        words = set(_WORD.findall(prose))
        votes = {name: len(words & markers) for name, markers in _MARKERS.items()}
        most = max(votes.values())
        if most and votes["en"] < most:
            names += [name for name, count in votes.items() if count == most]
        self._names = ("en", *names)

    def shows(self, cue: Cue, text: str) -> bool:
        return any((p := _pattern(name, cue)) and p.search(text) for name in self._names)


@cache
def _pattern(language: str, cue: Cue) -> re.Pattern[str] | None:
    lines = (_SPACED.get(language) or _UNSPACED[language]).get(cue, "").strip().splitlines()
    if not lines:
        return None
    either = "|".join(line.strip() for line in lines)
    if language in _SPACED:
        either = rf"(?<!\w)(?=\S)(?:{either})(?:(?<!\w)|(?!\w))"
    return re.compile(either, re.MULTILINE)
