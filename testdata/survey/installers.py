"""Runs the printed fixes, and `abilint fix`, in real projects of uv, Poetry, PDM and pixi, and in conda environments.

Each project holds NumPy 2 and a pandas that was built for NumPy 1. A cure must outlast the manager's next sync.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PYPROJECT = """[project]
name = "app"
version = "1"
requires-python = "==3.11.*"
dependencies = ["numpy==2.0.2"]
[dependency-groups]
dev = ["pandas==2.0.3"]
[tool.poetry]
package-mode = false
"""
PIXI = """[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]
conda-pypi-map = {}
[dependencies]
python = "3.11.*"
[pypi-dependencies]
numpy = "==2.0.2"
pandas = "==2.0.3"
"""
# With libstdc++ 9, the wheel of a newer compiler does not load.
CONDA = (
    "{0} create -q -y -p ./env -c conda-forge python=3.9 libstdcxx-ng=9 libgcc-ng=9 && "
    "echo '#include <condition_variable>\n#include <Python.h>\nvoid f(std::condition_variable& c, "
    "std::unique_lock<std::mutex>& l) {{ c.wait(l); }}\n"
    'static PyModuleDef d = {{PyModuleDef_HEAD_INIT, "kit"}};\n'
    "PyMODINIT_FUNC PyInit_kit() {{ return PyModule_Create(&d); }}' | "
    "c++ -shared -fPIC -x c++ - -Ienv/include/python3.9 -o env/lib/python3.9/site-packages/kit.so"
)


@dataclass
class Setup:
    name: str
    manifest: tuple[str, str] | None
    install: str
    prefix: str = ".venv"
    module: str = "pandas"
    can_search: bool = True


SETUPS = [
    Setup("uv", ("pyproject.toml", PYPROJECT), "uv sync -q"),
    Setup("poetry", ("pyproject.toml", PYPROJECT), "poetry install -q"),
    Setup("pdm", ("pyproject.toml", PYPROJECT), "pdm install -q"),
    Setup("pixi", ("pixi.toml", PIXI), "pixi install -q", ".pixi/envs/default", can_search=False),
    Setup("micromamba", None, CONDA.format("micromamba"), "env", "kit"),
    Setup("conda", None, CONDA.format("conda"), "env", "kit"),
]


class Wrong(Exception):
    """A command fails, or does not do what it says."""


@dataclass
class Trial:
    abilint: str
    setup: Setup
    folder: Path

    def shell(self, command: str) -> subprocess.CompletedProcess[str]:
        settings = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PDM_CHECK_UPDATE": "false"}
        # A cache that shares its files would be damaged with the environment.
        variables = os.environ | settings | {"UV_LINK_MODE": "copy"}
        return subprocess.run(
            ["sh", "-c", command],
            check=False,
            cwd=self.folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def run(self, command: str) -> str:
        ran = self.shell(command)
        if ran.returncode:
            raise Wrong(f"`{command}` fails: {(ran.stdout + ran.stderr).strip()[-600:]}")
        return ran.stdout

    def expect_import(self, works: bool) -> None:
        if (self.shell(f"{self.setup.prefix}/bin/python -c 'import {self.setup.module}'").returncode == 0) != works:
            raise Wrong("the import fails" if works else "the import works")

    def expect_lasting_cure(self) -> None:
        self.expect_import(works=True)
        if self.setup.manifest:
            self.run(self.setup.install)
            self.expect_import(works=True)

    def run_first_fix(self) -> None:
        self.expect_import(works=False)
        report = json.loads(self.shell(f"{self.abilint} {self.setup.prefix} --format json").stdout)
        self.run(report["findings"][0]["fixes"][0]["command"])
        self.expect_lasting_cure()


def printed_fixes(trial: Trial) -> None:
    trial.run_first_fix()
    if trial.setup.manifest:
        trial.run(f"f=$(echo {trial.setup.prefix}/lib/python3.11/site-packages/pandas/_libs/lib.*.so); rm $f; : >$f")
        trial.run_first_fix()


def fix_and_undo(trial: Trial) -> None:
    trial.expect_import(works=False)
    said = trial.run(f"{trial.abilint} fix {trial.setup.prefix} --yes")
    trial.expect_lasting_cure()
    trial.run(said.split("To undo the change:")[1])
    trial.expect_import(works=False)


def attempt(abilint: str, setup: Setup, steps: Callable[[Trial], None]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(abilint, setup, Path(folder))
        if setup.manifest:
            (trial.folder / setup.manifest[0]).write_text(setup.manifest[1])
        try:
            trial.run(setup.install)
            steps(trial)
        except Wrong as reason:
            print(f"WRONG {setup.name}, {steps.__name__}: {reason}", flush=True)
            return False
    print(f"right {setup.name}, {steps.__name__}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", required=True, metavar="ABILINT")
    parser.add_argument("names", nargs="*", help="installers (default: all)")
    options = parser.parse_args()
    setups = [setup for setup in SETUPS if not options.names or setup.name in options.names]
    if absent := [setup.name for setup in setups if not shutil.which(setup.name)]:
        parser.error(f"not on PATH: {', '.join(absent)}")
    results = []
    for setup in setups:
        for steps in [printed_fixes, fix_and_undo] if setup.can_search else [printed_fixes]:
            results.append(attempt(os.path.abspath(options.check), setup, steps))
    print(f"{sum(results)} of {len(results)} right")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
