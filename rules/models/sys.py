"""`sys`, for CPython or PyPy on Linux."""

from .target import executable, hole, is_pypy, major, minor, modules, prefix, search_path, standard_library, unknown

__absent__ = ["frozen", "_MEIPASS", "getwindowsversion", "winver", "getandroidapilevel", "real_prefix"]
if not is_pypy:
    __absent__ += ["pypy_version_info", "pypy_translation_info"]


class _Implementation:
    name = "pypy" if is_pypy else "cpython"
    version = cache_tag = _multiarch = unknown


platform = "linux"
byteorder = "little"
maxsize = 9223372036854775807
version_info = (major, minor, unknown, unknown, unknown)
version = f"{major}.{minor}.{hole}"
implementation = _Implementation()
path = search_path
meta_path = list(unknown)
exec_prefix = prefix
base_prefix = base_exec_prefix = standard_library.rsplit("/", 2)[0]
argv = ["-c"]  # as in the commands that are printed; a script's are unknown
_dlopen_flags = 2


def getdlopenflags() -> int:
    return _dlopen_flags


def setdlopenflags(flags: int) -> None:
    global _dlopen_flags
    _dlopen_flags = flags


def exit(status: object = None) -> None:
    raise SystemExit(status)
