"""A delta as a person types it: JSON, or one claim in a few words."""

import json

from ...supervisor.revisions import Authority, Operation, Relation, Standing

LONGEST_DRAFT = 8000  # with its envelope, it must fit the 10,000 that a hook may hand over

_STRAIGHT = str.maketrans("“”", '""')


def draft(text: str) -> str | None:
    """None if it is neither. Whether it is a valid delta is for the rules to say."""
    if text.startswith("{"):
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
