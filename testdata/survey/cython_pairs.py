#!/usr/bin/env python3
"""Install the mismatched pairs of cython_pairs.toml, really import each, and compare with abilint."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
NATIVE_FAILURE = re.compile(
    r"cannot open shared object|undefined symbol|version `[^']*' not found|invalid ELF|static TLS|executable stack"
    r"|_ARRAY_API not found|dtype size changed|multiarray failed to import|\(signal \d+\)"
)
REFUSAL = re.compile(
    r"(ValueError|TypeError|ImportError|AttributeError).*"
    r"(size changed|has the wrong size|does not export expected C|has wrong signature|__pyx_capi__)"
    r"|compiled against (NumPy C-)?API version"
)
BUILD = """source "$0"; venv "$1"
uv pip install -q --only-binary :all: --python env/bin/python $2; pins --only-binary :all: $3; touch .built"""


def build(pair: dict[str, Any], root: Path) -> bool:
    root.mkdir(parents=True, exist_ok=True)
    words = [str(HERE.parent / "corpus/lib.sh"), pair["python"], " ".join(pair["install"]), " ".join(pair["force"])]
    if not (root / ".built").exists():
        subprocess.run(["bash", "-c", BUILD, *words], env=os.environ | {"ROOT": str(root)}, check=False)
    return (root / ".built").exists()


def judge(abilint: Path, module: str, root: Path) -> tuple[str, str]:
    """Give the verdict, and what led to it. Any error counts as a report, whatever its rule."""
    ran = subprocess.run(["env/bin/python", "-c", f"import {module}"], cwd=root, capture_output=True, check=False)
    output = ran.stderr.decode(errors="replace") + (f"(signal {-ran.returncode})" if ran.returncode < 0 else "")
    command = [str(abilint), "env", "--no-config", "--import", module, "--format", "json"]
    findings = json.loads(subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=False).stdout)["findings"]
    errors = [f"{found['rule']}: {found['message']}" for found in findings if found["severity"] == "error"]
    if ran.returncode == 0:
        verdict = "FALSE ERROR" if errors else "works, and passed"
    elif REFUSAL.search(output) or NATIVE_FAILURE.search(output):
        verdict = "fails, and reported" if errors else "MISS"
    else:
        verdict = "fails in Python, and reported" if errors else "fails in Python"
    return verdict, "".join(f"\n    {line}" for line in [*output.splitlines()[-1:], *errors] if line)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", dest="abilint", metavar="ABILINT", type=Path, required=True)
    parser.add_argument("names", nargs="*", help="the pairs to try; all by default")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "abilint-cython-pairs")
    options = parser.parse_args()
    pairs = tomllib.loads((HERE / "cython_pairs.toml").read_text())
    counts: Counter[str] = Counter()
    for name in options.names or pairs:
        root = options.work.resolve() / name
        is_built = build(pairs[name], root)
        verdict, why = judge(options.abilint.resolve(), pairs[name]["module"], root) if is_built else ("NOT BUILT", "")
        counts[verdict] += 1
        print(f"{name}: {verdict}{why}", flush=True)
    print("; ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items())))
    return int(any(verdict.isupper() for verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
