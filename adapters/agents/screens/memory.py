"""What must outlast a restart, so that nothing on a screen is taken or answered twice."""

from dataclasses import dataclass, field


@dataclass
class Memory:
    settled: str = ""  # the conversation's last letters, when it last stood still
    endings: list[str] = field(default_factory=list)  # digests of earlier ones
    had_box: bool = False
    residents: list[int] = field(default_factory=list)  # children that are no commands
    ours: str = ""  # the last message that we typed
    unproven: str = ""  # its write, until the screen shows that the agent took it
    abort: str = ""  # the write for which the interrupt key was pressed
    dialog: str = ""  # the identity of the one that is open
    request: str = ""  # and its key
    answer: str = ""  # the write that answered it
    answered_at: str = ""  # the conversation's last letters at that time
