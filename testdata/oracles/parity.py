#!/usr/bin/env python3
"""Check that each error of `--import PACKAGE` is in the default verdict too.

    parity.py ABILINT [ARGUMENT...]

The arguments name one target. Its packages are the public top-level names of the site folders under the working folder.
An error counts as being there if the default verdict has an error that names one of the same files. A warning will do
only where it says why: the order of imports can avoid the fault, or the distribution's own package loads the file.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Finding = dict[str, Any]
AVOIDABLE = "the other order of imports is safe"


def report(command: list[str]) -> dict[str, Any] | None:
    """`None` if abilint refuses the arguments, as it does a name that is no module."""
    run = subprocess.run([*command, "--format", "json"], capture_output=True, check=False)
    return None if run.returncode == 2 else dict(json.loads(run.stdout))


def packages(folder: Path) -> list[str]:
    names = set()
    for pattern in ("*/lib/python3*/site-packages", "*/usr/local/lib/python3*/site-packages"):
        for path in (path for site in folder.glob(pattern) for path in site.iterdir()):
            name = path.name.split(".")[0]
            is_extension = path.suffix == ".so" and f"PyInit_{name}".encode() in path.read_bytes()
            is_module = is_extension or path.suffix == ".py" or (path / "__init__.py").is_file()
            if is_module and re.fullmatch(r"[A-Za-z]\w*", name) and name not in ("test", "tests"):
                names.add(name)
    return sorted(names)


def is_reported(error: Finding, default: dict[str, Any]) -> bool:
    files = set(error["objects"])
    for finding in default["findings"]:
        if (finding["severity"] == "error" or finding["reason"] == AVOIDABLE) and files & set(finding["objects"]):
            return True
    return any(one["path"] in files and "imported through" in one["reason"] for one in default["assumptions"])


def main() -> int:
    command = sys.argv[1:]
    default = report(command)
    assert default is not None, f"no report from {command}"
    imports = errors = missed = 0
    for package in packages(Path.cwd()):
        declared = report([*command, "--import", package])
        if declared is None:
            continue
        imports += 1
        for error in (finding for finding in declared["findings"] if finding["severity"] == "error"):
            errors += 1
            if not is_reported(error, default):
                missed += 1
                print(f"only with --import {package}: {error['rule']}: {error['message']}", file=sys.stderr)
    print(json.dumps({"imports": imports, "errors": errors, "missed": missed}))
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
