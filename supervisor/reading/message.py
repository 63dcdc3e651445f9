"""A message's sentences by position and purpose, and the cues in them."""

from collections.abc import Iterable
from functools import cached_property

from .cues import Cue
from .languages import Languages
from .prose import Sentence, normalised, sentences

OPENING = 3
CLOSING = 3
LONGEST_CLOSING = 12
LONGEST_SENTENCE = 400


class Message:
    def __init__(self, text: str) -> None:
        self.text = normalised(text)
        self.sentences = sentences(self.text)
        self.languages = Languages(" ".join(sentence.text for sentence in self.sentences))

    def shows(self, cue: Cue, sentence: Sentence) -> bool:
        text = sentence.text
        if len(text) > LONGEST_SENTENCE:  # some cues take time by the square of the length
            text = f"{text[: LONGEST_SENTENCE // 2]} {text[-LONGEST_SENTENCE // 2 :]}"
        return self.languages.shows(cue, text)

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
        """What it says that it will do, with no leave asked."""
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
        """What it wants from the person."""
        asked = self.having(Cue.REQUEST, self.edges)
        return [sentence for sentence in asked if not self.shows(Cue.COURTESY, sentence)]
