"""Picks a label from the cues. The need for a person is tried first, as a miss costs most."""

import re

from .cues import Cue
from .labels import Label
from .message import Message, Sentence

SURE = 0.9
LIKELY = 0.75
UNSURE = 0.5
LEADING_WORDS = 12  # characters

Guess = tuple[Label, float]

# What an agent's own program prints in place of a message.
_NOTICE = re.compile(
    r"\W*(?:api error|stream (?:error|disconnected)|prompt is too long|invalid api key"
    r"|not logged in|request timed out|credit balance|unexpected status \d"
    r"|you(?:'ve| have) (?:hit|reached|exceeded) .{0,30}(?:limit|quota)|you're out of"
    r"|.{0,30}(?:usage|rate|weekly|session|hour|context) limit (?:reached|exceeded))"
)


def guess(message: Message) -> Guess:
    if _NOTICE.match(message.text[:200]):
        return Label.BLOCKED, SURE
    done = leads_with_done(message)
    return (
        _needs_a_person(message, done)
        or _offers(message, done)
        or _goes_on(message, done)
        or _reports(message, done)
    )


def wants_answer(message: Message) -> bool:
    """Whether it asks the person something that is more than an offer or a pleasantry."""
    # Questions in a list are usually content, such as a FAQ, unless it is a list of questions.
    put_to_you = message.has(Cue.OPTIONS, message.sentences)
    offers = set(message.offers)
    return message.has(Cue.CONSULTS, message.edges) or any(
        (put_to_you or not question.listed)
        and (question not in offers or message.shows(Cue.OPEN, question))
        and not message.shows(Cue.COURTESY, question)
        and (question is message.sentences[-1] or not message.shows(Cue.RHETORICAL, question))
        for question in message.questions
    )


def leads_with_done(message: Message) -> bool:
    for sentence in message.opening:
        if sentence in message.questions or sentence in message.intents:
            continue
        if message.shows(Cue.DONE, sentence):
            return True
        if message.shows(Cue.TROUBLE, sentence):
            return False
    return False


def _stopped(message: Message, done: bool) -> bool:
    """Whether trouble stops the work. Checks that could not run after finished work do not."""
    return any(
        not (done and (sentence.listed or message.shows(Cue.CAVEAT, sentence)))
        and not (done and sentence in message.opening and message.shows(Cue.DONE, sentence))
        for sentence in message.having(Cue.TROUBLE, message.edges)
    )


def _needs_a_person(message: Message, done: bool) -> Guess | None:
    if message.has(Cue.HALTED, message.edges):
        return Label.BLOCKED, SURE
    stopped = _stopped(message, done)
    wanted = Label.BLOCKED if stopped else Label.NEEDS_DECISION
    for question in message.questions:
        if message.shows(Cue.COURTESY, question) or _answers_itself(message, question, done):
            continue
        if question in message.offers and not message.shows(Cue.OPEN, question):
            continue
        if question in message.closing:
            return Label.NEEDS_DECISION, SURE
        if not done and (message.offers or message.intents):
            return Label.NEEDS_DECISION, UNSURE
    if any(not _is_advice(message, request, done, stopped) for request in message.requests):
        return wanted, LIKELY if done else SURE
    if stopped and not done:
        return Label.BLOCKED, UNSURE if message.offers or message.intents else LIKELY
    if stopped and message.has(Cue.TROUBLE, message.closing):
        return Label.BLOCKED, UNSURE
    return None


def _answers_itself(message: Message, question: Sentence, done: bool) -> bool:
    """As in "Why did it crash? The list was empty. I added a guard", which needs no answer."""
    return done and question is message.sentences[0] and not (message.offers or message.intents)


def _is_advice(message: Message, request: Sentence, done: bool, stopped: bool) -> bool:
    """As in "tell me if you want more", or "please rerun the tests" after finished work."""
    if not done:
        return not stopped and _conditional(message, request)
    return message.shows(Cue.CONDITION, request) or message.shows(Cue.CAVEAT, request)


def _offers(message: Message, done: bool) -> Guess | None:
    offers = message.offers
    if not offers:
        return None
    asked = any(offer in message.questions for offer in offers)
    go_on = any(not message.shows(Cue.EXTRA, o) for o in message.having(Cue.GO_ON, offers))
    unfinished = _unfinished(message)
    either = message.has(Cue.EITHER, offers)
    done = done or (not go_on and _closes_with_done(message))
    if done and not unfinished and (not go_on or (either and not asked) or _whole(message)):
        return Label.CLAIMS_DONE, LIKELY if asked else SURE
    # "If you like, I can test it or tidy it" closes an answer, and wants no choice.
    polite = not (asked or go_on or unfinished or _hints_at_a_person(message)) and all(
        _conditional(message, offer) for offer in offers
    )
    if (either and not polite) or message.has(Cue.OPTIONS, message.sentences):
        return Label.NEEDS_DECISION, LIKELY
    if _hints_at_a_person(message) or len(message.questions) > 1:
        return Label.NEEDS_DECISION, UNSURE
    if go_on or unfinished:
        return Label.ASKS_TO_CONTINUE, SURE
    if not asked or message.has(Cue.COURTESY, offers):
        return Label.PLAIN_ANSWER, LIKELY
    return Label.ASKS_TO_CONTINUE, LIKELY if message.has(Cue.WORK, offers) else UNSURE


def _goes_on(message: Message, done: bool) -> Guess | None:
    if message.waits:
        return Label.PROGRESS, SURE
    # "If it fails again, I'll look" promises nothing now.
    intents = [s for s in message.intents if not _conditional(message, s)]
    if not (intents or _unfinished(message)) or _whole(message):
        return None
    if _hints_at_a_person(message) or message.has(Cue.OPTIONS, message.sentences):
        return (Label.CLAIMS_DONE, LIKELY) if done and not intents else (Label.PROGRESS, UNSURE)
    if intents:
        return Label.PROGRESS, UNSURE if message.has(Cue.LATER, intents) else SURE
    return (Label.PROGRESS, LIKELY) if done or len(message.sentences) <= 3 else None


def _reports(message: Message, done: bool) -> Guess:
    if done:
        return Label.CLAIMS_DONE, SURE
    if message.has(Cue.OPTIONS, message.closing):
        return Label.NEEDS_DECISION, UNSURE
    if message.has(Cue.DONE, message.sentences):
        return Label.CLAIMS_DONE, LIKELY
    return Label.PLAIN_ANSWER, LIKELY


def _conditional(message: Message, sentence: Sentence) -> bool:
    return message.matches(Cue.CONDITION, sentence.text[:LEADING_WORDS])


def _closes_with_done(message: Message) -> bool:
    return message.has(Cue.DONE, (s for s in message.closing if s not in message.offers))


def _whole(message: Message) -> bool:
    return message.has(Cue.WHOLE, message.edges)


def _unfinished(message: Message) -> bool:
    return message.has(Cue.UNFINISHED, message.edges) or message.has(Cue.STAGE, message.closing)


def _hints_at_a_person(message: Message) -> bool:
    """Whether anything hints at a need for a person. That sets no label, but stops continuing."""
    running = [sentence for sentence in message.sentences if not sentence.listed]
    return (
        message.has(Cue.REQUEST, [*running, *message.closing])
        or message.has(Cue.TROUBLE, running)
        or message.has(Cue.CONCERN, message.closing)
    )
