import asyncio
import sys
import time

from threadwarden.adapters.agents.codex.stdio import private_server

# Its reply to the handshake is on its way by the time the file is there.
SERVER = """
import json, sys
call = json.loads(input())
print(json.dumps({"id": call["id"], "result": {}}), flush=True)
open(sys.argv[1], "w").close()
sys.stdin.read()
"""


async def test_a_server_is_ended_at_whatever_step_of_its_handshake_it_is_cancelled(tmp_path):
    async def hold(replied):
        async with private_server((), [sys.executable, "-IS", "-c", SERVER, str(replied)]):
            await asyncio.Event().wait()

    for steps in range(8):
        task = asyncio.create_task(hold(replied := tmp_path / str(steps)))
        while not (replied.exists() or task.done()):
            await asyncio.sleep(0)
            time.sleep(0.01)  # the loop takes one step at a time
        for _ in range(steps):
            await asyncio.sleep(0)

        task.cancel()

        await asyncio.wait([task], timeout=10)
        assert task.cancelled(), steps
