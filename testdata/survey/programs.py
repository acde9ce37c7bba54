#!/usr/bin/env python3
"""Check trees of C and C++ programs, and compare with `ldd -r` on each of their files."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

# What is installed from conda-forge, each in a prefix of its own.
PACKAGES = ["libgdal", "mysql-server", "llama.cpp=*=cpu*"]
UNDEFINED = re.compile(r"^undefined symbol: ([^\s,]+).*\((.*)\)$", re.MULTILINE)
NOT_FOUND = re.compile(r"^.*not found.*$", re.MULTILINE)


def usual_trees(work: Path) -> list[Path]:
    trees = [Path("/usr/bin"), Path("/usr/sbin")]
    if java := shutil.which("java"):
        trees.append(Path(java).resolve().parents[1])
    for package in PACKAGES:
        prefix = work / package.split("=")[0]
        if not prefix.exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package], check=True)
        trees.append(prefix)
    return trees


def is_program(path: Path) -> bool:
    """Whether it is an ELF file that asks for a loader, and is not named as a library."""
    with path.open("rb") as file:
        start = file.read(4096)
    return start.startswith(b"\x7fELF") and b"/ld-linux" in start and ".so" not in path.name


def programs(tree: Path) -> list[Path]:
    paths = [Path(folder, name) for folder, _, names in os.walk(tree) for name in names]
    return sorted(path for path in paths if path.is_file() and not path.is_symlink() and is_program(path))


def complaints(program: Path) -> tuple[set[Path], list[str]]:
    """Give the files with undefined symbols, and the lines about libraries and versions that are not found."""
    run = subprocess.run(["ldd", "-r", program], capture_output=True, text=True, errors="replace", check=False)
    output = run.stdout + run.stderr
    return {Path(file).resolve() for _, file in UNDEFINED.findall(output)}, NOT_FOUND.findall(output)


def objects(finding: dict[str, Any]) -> set[Path]:
    return {Path(path).resolve() for path in finding["objects"] if path.startswith("/")}


def compare(abilint: Path, tree: Path) -> bool:
    command = [str(abilint), str(tree), "--no-config", "--format", "json"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    shown = [finding for finding in report["findings"] if finding["severity"] != "note"]
    named = {path for finding in shown for path in objects(finding)}
    counts: Counter[str] = Counter()
    broken = set()
    for program in programs(tree):
        undefined, not_found = complaints(program)
        counts["programs"] += 1
        if undefined or not_found:
            broken.add(program.resolve())
            is_reported = program.resolve() in named or (undefined <= named and not not_found)
            counts["reported" if is_reported else "missed"] += 1
            if not is_reported:
                print(f"  MISS {program}: {sorted(map(str, undefined)) + not_found}")
    for finding in shown:
        is_false = finding["severity"] == "error" and not objects(finding) & broken
        counts["false errors" if is_false else finding["severity"] + "s"] += 1
        print(f"  {'FALSE ERROR' if is_false else finding['severity']} {finding['rule']}: {finding['message']}")
    counts["unchecked"] = report["summary"]["unchecked"]
    print(f"{tree}: {', '.join(f'{count} {name}' for name, count in counts.items())}", flush=True)
    return counts["missed"] + counts["false errors"] == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", nargs="*", type=Path, help="default: the system's programs, a JDK and conda prefixes")
    parser.add_argument("--check", metavar="ABILINT", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "abilint-programs")
    options = parser.parse_args()
    results = [compare(options.check.resolve(), tree) for tree in options.trees or usual_trees(options.work)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
