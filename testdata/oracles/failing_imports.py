"""Prints those of the named modules that this interpreter cannot import. It runs under Python 3.6 and later."""

import os
import sys


def imports(names: "list[str]") -> bool:
    """Whether a process of its own can import all of these, in turn."""
    child = os.fork()
    if child == 0:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        status = 1
        try:
            for name in names:
                __import__(name)
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


if __name__ == "__main__":
    del sys.path[0]
    # Most modules import each other, so one process for all is much quicker than one for each.
    if not imports(sys.argv[1:]):
        print(*(name for name in sys.argv[1:] if not imports([name])))
