"""Builds the parts that a config names."""

from ...engine.state import make_state_dir, open_store
from .agents import catalog, endpoints, hosts
from .chat_adapters import chats
from .chat_places import places
from .checks import judge, verifier
from .fleet import gateway, require_role, uplink

__all__ = [
    "catalog",
    "chats",
    "endpoints",
    "gateway",
    "hosts",
    "judge",
    "make_state_dir",
    "open_store",
    "places",
    "require_role",
    "uplink",
    "verifier",
]
