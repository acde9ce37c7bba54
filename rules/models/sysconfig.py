"""`sysconfig`."""

from .target import architecture, install_folder, major, minor, prefix, standard_library, suffixes, unknown

_VARIABLES = {
    **unknown,
    "EXT_SUFFIX": suffixes[0],
    "SOABI": suffixes[0][1:-3],
    "SHLIB_SUFFIX": ".so",
    "py_version_short": f"{major}.{minor}",
}
_PATHS = {
    **unknown,
    "purelib": install_folder,
    "platlib": install_folder,
    "stdlib": standard_library,
    "data": prefix,
    "scripts": prefix + "/bin",
}


def get_config_var(name: str) -> object:
    return _VARIABLES.get(name, unknown)


def get_config_vars(*names: str) -> object:
    return [get_config_var(name) for name in names] if names else _VARIABLES


def get_paths(*scheme: object, **keywords: object) -> dict[str, str]:
    return unknown if scheme or keywords else _PATHS


def get_path(name: str, *scheme: object, **keywords: object) -> str:
    return get_paths(*scheme, **keywords)[name]


def get_platform() -> str:
    return f"linux-{architecture}"


def get_python_version() -> str:
    return f"{major}.{minor}"
