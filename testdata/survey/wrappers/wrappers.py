#!/usr/bin/env python3
"""Install ctypes and cffi wrappers into a slim root, really import each, and compare with abilint.

Each line of a list beside this file is a module and the requirement that brings it. Needs root for chroot, and uv.
"""

import argparse
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHON = "/usr/local/bin/python"
# ctypes.util.find_library asks ldconfig, and opens /dev/null to do so.
ROOT_SCRIPT = """slim_rootfs; mkdir -p rootfs/{sbin,dev,tmp}; cp /sbin/ldconfig rootfs/sbin/; : >rootfs/dev/null
ldconfig -r rootfs"""
PYTHON_FAILURE = re.compile(r"No module named|^SyntaxError")
# The wrappers that fail and get no error, and why.
KNOWN = {
    "libpcap": "A configuration file may name another library, so it gets a warning",
    "pyassimp": "It also searches the working folder, so its load is unchecked",
    "eccodes": "It also searches the home folder, which is unknown, so its load is unchecked",
    "pyglet.gl": "A flag that any code may have set on sys turns its loads off, so it gets warnings",
    "oscrypto.asymmetric": "Its library loads, and it then fails to parse the version that the library returns",
}


def build(work: Path, made: Path, script: str, *words: str) -> None:
    if not made.exists():
        command = ["bash", "-c", f'source "$0"; {script}', str(HERE.parents[1] / "corpus/lib.sh"), *words]
        subprocess.run(command, env=os.environ | {"ROOT": str(work)}, check=True)


def severities(abilint: str, root: Path, folder: str, *options: str) -> set[str]:
    command = [abilint, "--root", str(root), folder, "--python", PYTHON, "--format", "json", *options]
    report = json.loads(subprocess.run(command, env={}, stdout=subprocess.PIPE, check=False).stdout)
    return {finding["severity"] for finding in report["findings"]}


def really_import(root: Path, folder: str, module: str) -> subprocess.CompletedProcess[str]:
    command = ["/usr/sbin/chroot", str(root), PYTHON, "-B", "-c", f"import {module}"]
    return subprocess.run(command, env={"PYTHONPATH": folder}, capture_output=True, text=True, check=False)


def has_failing_module(root: Path, folder: str) -> bool:
    runs = (really_import(root, folder, module.name) for module in pkgutil.iter_modules([str(root / folder[1:])]))
    return any(run.returncode != 0 and not PYTHON_FAILURE.search(run.stderr) for run in runs)


def judge(abilint: str, root: Path, folder: str, module: str) -> tuple[str, str]:
    """Return the outcome, and the last line of the real import."""
    real = really_import(root, folder, module)
    last = "".join(real.stderr.strip().splitlines()[-1:])[:160]
    declared, plain = severities(abilint, root, folder, "--import", module), severities(abilint, root, folder)
    if real.returncode == 0:
        # By default every top-level module is judged, and another of them may really fail.
        is_faulted = "error" in declared or ("error" in plain and not has_failing_module(root, folder))
        return "WRONG: works, and gets an error" if is_faulted else "works, and passes", last
    if PYTHON_FAILURE.search(last):
        return "fails in Python code", last
    # By default, a module that the package's own import does not reach is a warning.
    is_found = "error" in plain or ("." in module and "warning" in plain)
    if "error" in declared and is_found:
        return "fails, and is reported", last
    is_warned = all(found & {"error", "warning"} for found in (declared, plain))
    return "WRONG: fails, and is only a warning" if is_warned else "WRONG: fails, and is missed", last


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lists", nargs="*", type=Path, default=sorted(HERE.glob("*.txt")))
    parser.add_argument("--check", metavar="ABILINT", required=True, type=os.path.abspath)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "abilint-wrappers")
    options = parser.parse_args()
    work, counts = options.work.resolve(), Counter[str]()
    work.mkdir(exist_ok=True)
    root = work / "rootfs"
    build(work, root, ROOT_SCRIPT)
    for module, *wanted in (line.split() for file in options.lists for line in file.read_text().splitlines()):
        folder = f"/opt/{module}"
        install = 'uv pip install -q --target "rootfs$1" --python "$(python_for 3.11)" "${@:2}"'
        build(work, root / folder[1:], install, folder, *wanted)
        outcome, last = judge(options.check, root, folder, module)
        if module in KNOWN and outcome.startswith("WRONG: fails"):
            outcome, last = "fails, and is known to get no error", f"{KNOWN[module]}. {last}"
        counts[outcome] += 1
        print(f"{module}: {outcome}. {last}", flush=True)
    print("".join(f"\n{count:3} {outcome}" for outcome, count in counts.most_common()))
    return int(any(outcome.startswith("WRONG") for outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
