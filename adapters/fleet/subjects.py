"""The broker's names for things. `server_config` lets each party use only its own."""

GATEWAY = "gateway"  # its user; a node's is `user(id)`
NODE_ID = r"[a-z0-9][a-z0-9_-]{0,62}"


def user(node: str) -> str:
    return f"node-{node}"


def stream(node: str) -> str:
    return f"TW_{node}"


def up(node: str) -> str:
    """Into its stream."""
    return f"tw.up.{node}"


def delivered(node: str) -> str:
    """Out of its stream."""
    return f"tw.in.{node}"


def hello(node: str) -> str:
    return f"tw.hello.{node}"


def down(node: str, kind: str) -> str:
    return f"tw.down.{node}.{kind}"


def inbox(user_name: str) -> str:
    return f"tw.inbox.{user_name}"
