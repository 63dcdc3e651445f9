"""A link that an app has wrapped, as text again."""

import re

_ADDED = re.compile(r"^(?:https?://|mailto:)|/$")


def spelled(label: str, target: str) -> str:
    """The label alone only where the app made the link from it, so that no address is lost."""
    if not label:
        return target
    made = target.startswith("tel:") or _ADDED.sub("", target) == _ADDED.sub("", label)
    return label if made else f"{label} ({target})"
