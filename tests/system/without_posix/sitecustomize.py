"""Python runs this first if its folder is on PYTHONPATH. It removes what Windows lacks.

The libraries that have other code for Windows are loaded beforehand, and keep what they need.
"""

import os
import select
import signal
import subprocess  # noqa: F401
import sys
import types

import filelock  # noqa: F401
import psutil

if "replay" in sys.orig_argv:
    import blessed  # noqa: F401

psutil.signal = types.SimpleNamespace(**vars(signal))
MISSING = {
    os: "fork forkpty killpg getpgid getpgrp setpgid setsid tcgetpgrp sysconf sched_getaffinity "
    "sched_setaffinity mkfifo nice pread pwrite lockf getloadavg",
    signal: "SIGKILL SIGALRM SIGTSTP SIGHUP SIGPIPE SIGCHLD SIGSTOP SIGUSR1 SIGUSR2 SIGQUIT alarm "
    "setitimer pause pthread_kill pthread_sigmask sigwait",
    select: "epoll",
    psutil: "RLIMIT_AS",
    psutil.Process: "rlimit cpu_affinity",  # macOS has neither
}
for owner, names in MISSING.items():
    for name in set(names.split()) & set(vars(owner)):
        delattr(owner, name)
sys.modules.update(dict.fromkeys(["fcntl", "termios", "tty", "pty", "resource"]))
