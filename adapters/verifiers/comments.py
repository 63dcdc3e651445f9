"""Tells whether a change touched only the comments and blank lines of a source file."""

import re

from . import paths
from .snapshots import Change, SnapshotStore

LARGEST_FILE = 256 << 10  # a larger one is taken to have changed


def only_comments(store: SnapshotStore, change: Change) -> bool:
    same_kind = change.old_mode == change.new_mode or not (change.old and change.new)
    if not (same_kind and paths.is_code(change.path)):
        return False
    old, new = store.read(change.old), store.read(change.new)
    if not 0 < max(len(old), len(new)) <= LARGEST_FILE:
        return False
    before = _code(change.path, old)
    return before is not None and before == _code(change.path, new)


def _code(path: str, source: bytes) -> list[str] | None:
    from pygments.lexers import find_lexer_class_for_filename
    from pygments.token import Comment, String

    if not (lexer := find_lexer_class_for_filename(re.sub(r"\.[cm]([jt]s)$", r".\1", path))):
        return None
    parts = []
    for kind, text in lexer().get_tokens(source.decode(errors="surrogateescape")):
        code = kind in (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
        if kind in String.Doc and text.startswith("/"):  # Rust's lexer takes `///` for a string
            parts.append("\n")
        elif kind in Comment and not code:
            parts.append("\n" if "\n" in text else "")
        else:  # inside a string, a blank line is content
            parts.append(text.replace("\n", "\\n") if kind in String else text)
    return [line.rstrip() for line in "".join(parts).splitlines() if line.strip()]
