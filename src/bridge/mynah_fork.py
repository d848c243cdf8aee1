"""Runs each batch of environments in a fork of one process, so that all start from the same module state."""

from __future__ import annotations

import contextlib
import os
import signal
import sys

# The exit code of a fork whose batch was closed. Any other means that an environment ended the process.
CLOSED_EXIT_CODE = 113


def list_resources() -> set[str] | None:
    """Returns the threads, child processes and file descriptors of this process, or None without procfs."""
    if sys.platform != "linux":
        return None
    resources = {
        f"{kind}/{name}"
        for kind in ("task", "fd")
        for name in os.listdir(f"/proc/self/{kind}")
        if os.path.lexists(f"/proc/self/{kind}/{name}")
    }
    with contextlib.suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        resources.add("children")
    return resources


def wait_for_fork(pid: int) -> None:
    """Returns when the fork has closed its batch. If it ends in any other way, this process ends the same way."""
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if exit_code == CLOSED_EXIT_CODE:
        return
    if exit_code < 0:
        with contextlib.suppress(OSError):
            signal.signal(-exit_code, signal.SIG_DFL)
        os.kill(os.getpid(), -exit_code)
    os._exit(exit_code)
