"""Names the broker's users, streams and subjects. Each party may use only its own."""

GATEWAY = "gateway"  # the gateway's user; a node's is `user(id)`
NODE_ID = r"[a-z0-9][a-z0-9_-]{0,62}"


def user(node: str) -> str:
    return f"node-{node}"


def stream(node: str) -> str:
    return f"TW_{node}"


def up(node: str) -> str:
    """The node publishes its log here, into its stream."""
    return f"tw.up.{node}"


def delivered(node: str) -> str:
    """The gateway receives the node's stream here."""
    return f"tw.in.{node}"


def hello(node: str) -> str:
    return f"tw.hello.{node}"


def down(node: str, kind: str) -> str:
    return f"tw.down.{node}.{kind}"


def inbox(user_name: str) -> str:
    return f"tw.inbox.{user_name}"
