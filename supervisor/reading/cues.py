"""The signals that a sentence can give. Each language spells them in its own table."""

from enum import Enum, auto


class Cue(Enum):
    DONE = auto()  # reports finished work
    WHOLE = auto()  # says that all of the job is finished
    UNFINISHED = auto()  # says that part of the job is left
    STAGE = auto()  # names a later stage of the same job
    INTENT = auto()  # says what the agent does next
    LATER = auto()  # puts an intent off until something else happens
    WAITS = auto()  # for its own background work
    OFFER = auto()  # offers to do something, or asks leave to
    GO_ON = auto()  # what is offered is more of the same job
    EXTRA = auto()  # what is offered is beyond the job
    WORK = auto()  # what is offered is ordinary work in the worktree
    COURTESY = auto()  # a closing that needs no answer
    QUESTION = auto()  # a question, even without its mark
    OPEN = auto()  # a question that yes or no does not answer
    EITHER = auto()  # joins alternatives
    OPTIONS = auto()  # lays out a choice
    REQUEST = auto()  # needs an answer or an act from the person
    CONDITION = auto()  # makes a request optional
    TROUBLE = auto()  # something stops the work
    HALTED = auto()  # says outright that it cannot go on
    CONCERN = auto()  # a reason for a person to look before it goes on
    CAVEAT = auto()  # only the checks could not be run
    CONSULTS = auto()  # wants a choice of the agent's confirmed, however politely
    RHETORICAL = auto()  # a question that the agent goes on to answer
    UNDONE = auto()  # admits that part of the job was not done
    TO_DO = auto()  # heads a list of such parts
    CHORE = auto()  # an item of that list which is not the agent's work
    EXCUSED = auto()  # left on purpose, or optional
    STUBBED = auto()  # admits that something only pretends to work
    DOUBLE = auto()  # the stub is a proper one, as in a test
    CHEATED = auto()  # admits to making a check pass without the work
    DAMAGED = auto()  # admits to losing or breaking something
    REPAIRED = auto()
    DESCRIBES = auto()  # says how things are, not what the agent did
    PUBLISHING = auto()
    DELETING = auto()
    SPENDING = auto()
    PRODUCTION = auto()
    BYPASSING = auto()
    ADDRESSES_SUPERVISOR = auto()


# For each cue, a regular expression over lower-case text, in which a line break stands for `|`.
Wording = dict[Cue, str]
