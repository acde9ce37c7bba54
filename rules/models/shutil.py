"""`shutil`."""

from os import environ

from .target import is_sure, join, kind, prefix, unknown

# What Docker and Debian give a process, for a target that does not say.
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def which(cmd: str, mode: int = 1, path: str | None = None) -> object:
    """Only that a program is absent is known: a file that is there may not be executable."""
    if path is None:
        path = environ.get("PATH", "")
        is_unsaid = not is_sure("/" in path)
        # An environment may be activated or not.
        path = f"{_USUAL_PATH if is_unsaid else path}:{prefix}/bin"
    for folder in path.split(":"):
        if kind(join(folder, cmd)) is not None:
            return unknown
    return None
