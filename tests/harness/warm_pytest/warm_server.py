"""Loads pytest once, and forks a run of it for each `warm_client`."""

import atexit
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest


def warm_up():
    """Much is loaded only when a test fails, or a report is written."""
    Path("test_warm_up.py").write_text("def test_it():\n    assert [1] == [2]\n")
    pytest.main(["-q", "--junitxml=report.xml"])
    sys.stdout.flush()
    del sys.modules["test_warm_up"]
    sys.modules.pop("sitecustomize", None)  # each run has the verifier's


def serve(address):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as client:
                if os.fork() == 0:
                    try:
                        listener.close()
                        attend(client)
                    finally:
                        os._exit(0)


def attend(client):
    """Hang up on a run that would not import what we have, and end one whose client has gone."""
    streams = socket.recv_fds(client, 1, 3)[1]
    with client.makefile("rb") as request:
        arguments, cwd, env, path = marshal.load(request)
    folders = filter(os.path.isdir, [cwd, *env.get("PYTHONPATH", "").split(os.pathsep)])
    if any(name.partition(".")[0] in sys.modules for it in folders for name in os.listdir(it)):
        return
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if (pid := os.fork()) == 0:
        client.close()
        os._exit(run(streams, arguments, cwd, env, path))
    threading.Thread(target=lambda: (client.recv(1), os.killpg(0, signal.SIGKILL))).start()
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    client.sendall(b"%d" % (code if code >= 0 else 128 - code))


def run(streams, arguments, cwd, env, path):
    """Take the steps that `python -m pytest` takes, in the client's place."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.dont_write_bytecode = "PYTHONDONTWRITEBYTECODE" in env
    sys.argv[1:], sys.path[:] = arguments, path
    with suppress(ImportError):
        __import__("sitecustomize")
    sys.path.insert(0, cwd)
    code = 1
    try:
        runpy.run_module("pytest", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        code = end.code
    except BaseException:
        sys.excepthook(*sys.exc_info())
    atexit._run_exitfuncs()
    sys.stdout.flush()
    return code


if __name__ == "__main__":
    warm_up()
    serve(sys.argv[1])
