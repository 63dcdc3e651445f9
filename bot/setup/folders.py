"""Whether a watch rule's folder is there."""

import glob
import os
from pathlib import Path


def exists(cwd: str, relative_to: Path) -> bool:
    written = str(relative_to / os.path.expanduser(os.path.expandvars(cwd)))
    # Only `*` and `?` are wildcards in a rule. A search below `**` could take minutes.
    pattern = written.partition("/**")[0].replace("[", "[[]") or "/"
    return any(map(os.path.isdir, glob.iglob(pattern, include_hidden=True)))
