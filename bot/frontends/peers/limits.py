"""Turns an agent away before its command is carried out. The gates refuse more."""

from ....supervisor.model.commands import Caller, Command
from ....supervisor.model.watch import Watch
from ....supervisor.writing import other_agents
from .denial import unauthorized
from .identity import Peer


def require_allowed(watch: Watch, peer: Peer, caller: Caller, command: Command) -> None:
    if not caller.user:
        raise unauthorized(f"unknown_{peer.channel}_caller")
    if peer.may_be(watch):
        raise unauthorized("own_thread", handle=watch.handle)
    if other_agents.settles_for_a_person(watch, command):
        raise unauthorized("for_a_person", handle=watch.handle)
