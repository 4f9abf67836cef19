"""Hides the machine's other processes, so that no test looks at a developer's running agents.

As a script, it is turnclock with the same limit, for the processes below its parent.
"""

import os

import psutil


def pids_below(pid):
    return lambda: [child.pid for child in psutil.Process(pid).children(recursive=True)]


if __name__ == "__main__":
    from turnclock.__main__ import main

    psutil.pids = pids_below(os.getppid())
    main()
