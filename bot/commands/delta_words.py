"""A delta as a person types it: JSON, or one claim in a few words."""

import json
import re
from contextlib import suppress

from ...supervisor.model.revisions import Authority, Operation, Relation, Standing
from ...templates.untrusted import redact

LONGEST_DRAFT = 8000

_STRAIGHT = str.maketrans("“”", '""')
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


def draft(text: str) -> str | None:
    """None if it is neither. Whether it is a valid delta is for the rules to say."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if text.startswith(("{", "[", "/", "#")):  # the others are JSON gone wrong, and are told so
        return text if '"' in text else text.translate(_STRAIGHT)  # phones curl every quote
    relation, claim_id, value = [*text.split(maxsplit=2), "", "", ""][:3]
    relation = f"{relation.lower().removesuffix('s')}s"
    if relation == Relation.AMENDS and value:
        claim = {"operation": Operation.REPLACE, "status": Standing.VERIFIED, "value": value}
    elif relation == Relation.RETRACTS and claim_id and not value:
        claim = {"operation": Operation.WITHDRAW, "status": Standing.WITHDRAWN, "value": None}
    else:
        return None
    claim |= {"claim_id": claim_id, "authority": Authority.USER, "evidence_refs": ["operator"]}
    return json.dumps({"relation": relation, "claims": [claim]}, ensure_ascii=False)


def holds_a_secret(text: str) -> bool:
    """An escaped quote or line break would hide one, so each string is also read decoded."""
    texts = [text]
    for literal in _STRING.findall(text):
        with suppress(ValueError):
            texts.append(json.loads(literal))
    return any(redact(each) != each for each in texts)
