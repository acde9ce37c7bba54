"""`pathlib`. The evaluator compares and orders paths by their `_text`."""

from typing import Any

from .target import basename, dirname, fail, glob, hole, is_link, kind, listdir, realpath, tidy, unknown


class _Parents:
    def __init__(self, path: "PurePath") -> None:
        self._path = path

    def __iter__(self) -> Any:
        path = self._path
        while path.parent != path:
            path = path.parent
            yield path

    def __getitem__(self, index: int) -> Any:
        if index < 0:
            return list(self)[index]
        path = self._path
        for _ in range(index + 1):
            if path._text in ("/", "//", "."):
                fail("IndexError")
            path = path.parent
        return path


class PurePath:
    def __init__(self, *parts: object) -> None:
        self._text = tidy(".", *parts)

    def __str__(self) -> str:
        return self._text

    def __truediv__(self, other: object) -> Any:
        return type(self)(self._text, other)

    def __rtruediv__(self, other: object) -> Any:
        return type(self)(other, self._text)

    def __getattr__(self, name: str) -> Any:
        return unknown

    as_posix = __fspath__ = __str__

    @property
    def parent(self) -> Any:
        return type(self)(dirname(self._text))

    @property
    def parents(self) -> _Parents:
        return _Parents(self)

    @property
    def name(self) -> str:
        return "" if self._text == "." else basename(self._text)

    @property
    def stem(self) -> str:
        return self.name.removesuffix(self.suffix)

    @property
    def suffix(self) -> str:
        name = self.name
        # The releases of Python differ on dots at the ends of a name.
        if name.endswith(".") or name.startswith(".."):
            return hole
        return "." + name.rpartition(".")[2] if "." in name[1:] else ""

    @property
    def suffixes(self) -> list[str]:
        return unknown if self.name.endswith(".") else ["." + part for part in self.name.lstrip(".").split(".")[1:]]

    @property
    def parts(self) -> tuple[str, ...]:
        names = [name for name in self._text.split("/") if name not in ("", ".")]
        if not self.is_absolute():
            return tuple(names)
        return ("//" if self._text.startswith("//") else "/", *names)

    def joinpath(self, *parts: object) -> Any:
        return type(self)(self._text, *parts)

    def with_name(self, name: str) -> Any:
        if self.name == "" or name == "" or "/" in name:
            fail("ValueError")
        return self.parent / name

    def with_suffix(self, suffix: str) -> Any:
        if suffix and not suffix.startswith("."):
            return fail("ValueError")
        return self.with_name(self.stem + suffix)

    def is_absolute(self) -> bool:
        return self._text.startswith("/")


class Path(PurePath):
    def __enter__(self) -> "Path":
        return self

    def __exit__(self, *exception: object) -> None: ...

    def absolute(self) -> "Path":
        return Path(hole, self._text)

    def resolve(self, strict: bool = False) -> "Path":
        if strict and kind(self._text) is None:
            fail("FileNotFoundError")
        return Path(realpath(self._text))

    def expanduser(self) -> "Path":
        return Path(hole) if self._text.startswith("~") else self

    def exists(self, **keywords: object) -> bool:
        return unknown if keywords else kind(self._text) is not None

    def is_file(self, **keywords: object) -> bool:
        return unknown if keywords else kind(self._text) == "file"

    def is_dir(self, **keywords: object) -> bool:
        return unknown if keywords else kind(self._text) == "folder"

    def is_symlink(self) -> bool:
        return is_link(self._text)

    def iterdir(self) -> Any:
        found = kind(self._text)
        if found != "folder":
            fail("FileNotFoundError" if found is None else "NotADirectoryError")
        for name in listdir(self._text):
            yield self / name

    def glob(self, pattern: str, **keywords: object) -> Any:
        if keywords or pattern.startswith("/"):
            return unknown()
        return iter([self / path for path in glob(self._text, pattern, "pathlib")])

    def rglob(self, pattern: str, **keywords: object) -> Any:
        return self.glob("**/" + pattern, **keywords)

    def open(self, mode: str = "r", *args: Any, **keywords: Any) -> Any:
        return open(self._text, mode, *args, **keywords)

    def read_text(self, encoding: Any = None, errors: object = None, **keywords: Any) -> Any:
        return self.open(encoding=encoding, **keywords).read()


PurePosixPath, PosixPath = PurePath, Path
