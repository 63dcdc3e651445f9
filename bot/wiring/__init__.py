"""Builds the parts that a config names."""

from .agents import catalog, endpoints, hosts
from .chat_adapters import chats
from .checks import judge, verifier
from .fleet import gateway, uplink
from .state import make_state_dir, open_store

__all__ = [
    "catalog",
    "chats",
    "endpoints",
    "gateway",
    "hosts",
    "judge",
    "make_state_dir",
    "open_store",
    "uplink",
    "verifier",
]
