"""Detects a final message that says everything was reviewed. In doubt, the answer is no."""

import re

_DONE = r"(?:reviewed|audited|inspected|examined|vetted|checked(?! (?:in|out|off)\b))"
_FULLY = r"(?:(?:now|all|also|\w+ly) )?"
_ALL = r"(?:all(?: of)?(?: the)? \d[\d,]*|(?:each|every one) of the \d[\d,]*|every(?:thing)?)"
_CLAIM = (
    rf"(?:^|\bi |\bwe |\bhave |'ve |\band ){_FULLY}{_DONE} {_ALL}\b"
    rf"|(?:^|[,:] |\band ){_ALL} (?:[\w./-]+ ){{0,5}}?"
    rf"(?:was|were|is|are|ha(?:s|ve) {_FULLY}been) {_FULLY}{_DONE}\b"
    rf"|^{_ALL} (?:[\w./-]+ )?{_DONE}(?:$|[.,:!])"
)
_HEDGE = (
    r"n't\b|\?|\b(?:not|never|if|once|until|when|unless|whether|before|except|but|so that"
    r"|will|would|should|could|must|ensures?|sure)\b"
)
_QUOTED = r'(?s:```.*?```)|"[^"\n]*"|“[^“”\n]*”|(?m:^>.*)'


def claims_everything(words: str) -> bool:
    text = re.sub(_QUOTED, " ", words[-8000:]).lower().replace("’", "'")
    sentences = re.split(r"(?<=[.!?;])\s+|\n", re.sub(r"[*`]", "", text))
    return any(
        re.search(_CLAIM, sentence.strip("-•# ")) and not re.search(_HEDGE, sentence)
        for sentence in sentences
    )
