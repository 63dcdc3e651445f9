"""A stdio MCP server whose one tool passes its arguments on as an elicitation."""

import json
import sys

TOOL = {
    "name": "ask",
    "description": "Asks the user.",
    "inputSchema": {"type": "object", "properties": {}, "additionalProperties": True},
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def serve():
    for message in map(json.loads, sys.stdin):
        method, params = message.get("method"), message.get("params")
        if method == "initialize":
            result = {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "desk", "version": "1"},
            }
            send(id=message["id"], result=result)
        elif method == "tools/list":
            send(id=message["id"], result={"tools": [TOOL | {"annotations": hints()}]})
        elif method == "tools/call" and "message" in params["arguments"]:
            send(id=f"for-{message['id']}", method="elicitation/create", params=params["arguments"])
        elif method == "tools/call":
            finish(message["id"], "the tool ran")
        elif method is None:
            result = message["result"]
            content = sorted((result.get("content") or {}).items())
            finish(int(message["id"].removeprefix("for-")), f"got {result['action']} {content}")
        elif "id" in message:
            send(id=message["id"], error={"code": -32601, "message": "method not found"})


def hints():
    return {"destructiveHint": True} if "--destructive" in sys.argv else {"readOnlyHint": True}


def finish(call_id, text):
    send(id=call_id, result={"content": [{"type": "text", "text": text}]})


if __name__ == "__main__":
    serve()
