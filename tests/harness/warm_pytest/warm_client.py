"""Runs at each start of the checks' Python, so it imports only what is built in."""

import _socket
import atexit
import gc
import marshal
import os
import sys


def start():
    gc.disable()  # a check is too short to need it
    atexit.register(gc.freeze)
    settings = {name for name in os.environ if name.startswith(("PYTHON", "CODEX_"))}
    # Any other would change how Python starts, or says that a sandbox must hold this run.
    is_plain = settings <= {"PYTHONPATH", "PYTHONDONTWRITEBYTECODE"}
    if is_plain and sys.orig_argv[1:3] == ["-m", "pytest"] and (code := _run_in_a_fork()):
        os._exit(int(code))


def _run_in_a_fork():
    """Return pytest's exit code as digits, or nothing if it has not run."""
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(os.environ.get("LC_WARM_PYTEST", ""))
    except OSError:
        return server.close()
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    server.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    server.sendall(marshal.dumps((sys.orig_argv[3:], os.getcwd(), dict(os.environ), sys.path)))
    return server.recv(8) or server.close()
