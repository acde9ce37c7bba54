#!/usr/bin/env python3
"""Start real processes as Jupyter, conda and a container engine do, each sound and broken, and compare with abilint."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

Word = str | Path

# conda-forge's build of it needs a newer libstdc++ than that of GCC 9.
PACKAGE = "greenlet"
OLD_RUNTIME = "libstdcxx-ng=9.5"
NOBODY = "65534:65534"

# Starts a kernel, runs one import in it, and has abilint judge the kernel's process just before.
KERNEL_CLIENT = """
import subprocess, sys
from jupyter_client.manager import start_new_kernel
name, module, *abilint = sys.argv[1:]
manager, client = start_new_kernel(kernel_name=name)
try:
    check = [*abilint, "--pid", str(manager.provisioner.pid), "--import", module]
    print(subprocess.run(check, stdout=subprocess.DEVNULL).returncode)
    reply = client.execute_interactive(f"import {module}", timeout=120, output_hook=lambda message: None)
    sys.exit(reply["content"]["status"] != "ok")
finally:
    manager.shutdown_kernel(now=True)
"""


def run(*words: Word) -> None:
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def status(*words: Word) -> int:
    return subprocess.run(words, check=False, capture_output=True).returncode


def compare(title: str, should_work: bool, real: int, verdict: int) -> bool:
    is_right = (real == 0) == should_work == (verdict == 0)
    outcome = "works" if real == 0 else "fails"
    print(f"{'ok   ' if is_right else 'WRONG'} {title}: it {outcome}, and abilint exits {verdict}", flush=True)
    return is_right


def conda_create(prefix: Path, *packages: str) -> None:
    run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages)


def kernels(abilint: list[Word], work: Path, old: Path) -> list[bool]:
    """Run a venv's kernel from the user's kernelspecs, with and without an old libstdc++ on its library path."""
    module = "built_here"
    environment = work / "venv"
    python = environment / "bin/python"
    run(sys.executable, "-m", "venv", environment)
    run(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", "ipykernel")
    # A wheel that is built here needs this system's libstdc++, as one from an index may.
    source = work / f"{module}.cpp"
    source.write_text(
        "#include <Python.h>\n#include <exception>\n"
        f'static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{module}"}};\n'
        f"PyMODINIT_FUNC PyInit_{module}() {{ auto error = std::make_exception_ptr(1); auto copy = error;"
        " return PyModule_Create(&definition); }\n"
    )
    code = "import sysconfig; print(sysconfig.get_path('include'), sysconfig.get_path('platlib'), sep='\\n')"
    include, site = subprocess.check_output([python, "-c", code], text=True).splitlines()
    run("c++", "-shared", "-fPIC", f"-I{include}", source, "-o", f"{site}/{module}.abi3.so")
    os.environ["JUPYTER_DATA_DIR"] = str(work / "share/jupyter")
    results = []
    for name, variables in [("sound", []), ("broken", ["--env", "LD_LIBRARY_PATH", str(old / "lib")])]:
        run(python, "-m", "ipykernel", "install", "--prefix", work, "--name", name, *variables)
        notebook = work / f"{name}.ipynb"
        cell = {"cell_type": "code", "source": f"import {module}"}
        notebook.write_text(json.dumps({"cells": [cell], "metadata": {"kernelspec": {"name": name}}}))
        client: list[Word] = [python, "-c", KERNEL_CLIENT, name, module, *abilint]
        real = subprocess.run(client, check=False, capture_output=True, text=True)
        verdict = status(*abilint, "--script", notebook)
        results.append(compare(f"the {name} kernel", not variables, real.returncode, verdict))
        results.append(compare(f"the {name} kernel, running", not variables, real.returncode, int(real.stdout)))
    return results


def activation(abilint: list[Word], work: Path, old: Path) -> list[bool]:
    """Activate a conda environment with its packages' own scripts, and then with settings that preload a library."""
    prefix = work / "conda"
    conda_create(prefix, "python=3.12", PACKAGE, "libxml2", "libglib")
    preload = old / "lib/libstdc++.so.6"
    script = f'export LD_PRELOAD="$CONDA_PREFIX/../{preload.relative_to(work)}${{LD_PRELOAD:+:$LD_PRELOAD}}"\n'
    settings = {
        "as installed": None,
        "with a script": (prefix / "etc/conda/activate.d/preload.sh", script),
        "with a variable": (prefix / "conda-meta/state", json.dumps({"env_vars": {"LD_PRELOAD": str(preload)}})),
    }
    start = 'eval "$(micromamba shell hook -s bash)"; micromamba activate "$0"; python -c "import $1"'
    results = []
    for title, setting in settings.items():
        if setting:
            setting[0].write_text(setting[1])
        real = status("bash", "-ec", start, prefix, PACKAGE)
        verdict = status(*abilint, prefix, "--import", PACKAGE, "--fail-on-unchecked")
        results.append(compare(f"conda {title}", setting is None, real, verdict))
        if setting:
            setting[0].unlink()
    return results


def images(abilint: list[Word], work: Path) -> list[bool]:
    """Unpack an image with umoci, and start its command as its user, with each of a few paths closed to that user."""
    build = f'. "$0"; slim_rootfs; pins_to "$packages" 3.11 {PACKAGE}'
    library = Path(__file__).parents[1] / "corpus/lib.sh"
    subprocess.run(["bash", "-c", build, library], env={**os.environ, "ROOT": str(work)}, check=True)
    image = f"{work}/layout:app"
    command = ["/usr/local/bin/python", "-c", f"import {PACKAGE}; {PACKAGE}.getcurrent()"]
    run("umoci", "init", "--layout", work / "layout")
    closed = [
        None,
        "usr/lib/x86_64-linux-gnu/libstdc++.so.6",
        f"usr/local/lib/python3.11/site-packages/{PACKAGE}",
        "usr/local/lib/python3.11/site-packages",
        "usr/local/bin",
    ]
    results = []
    for path in closed:
        run("chmod", "-R", "a+rX", work / "rootfs")
        if path:
            run("chmod", "go=", work / "rootfs" / path)
        run("tar", "-C", work / "rootfs", "-cf", work / "layer.tar", ".")
        run("umoci", "new", "--image", image)
        run("umoci", "raw", "add-layer", "--image", image, work / "layer.tar")
        run("umoci", "config", "--image", image, "--config.user", NOBODY, *(f"--config.cmd={word}" for word in command))
        shutil.rmtree(work / "bundle", ignore_errors=True)
        run("umoci", "unpack", "--image", image, work / "bundle")
        (work / "bundle/rootfs").chmod(0o755)
        real = status("chroot", "--userspec", NOBODY, work / "bundle/rootfs", *command)
        title = f"an image whose /{path} is closed" if path else "an image as its user"
        results.append(compare(title, path is None, real, status(*abilint, image)))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", metavar="ABILINT", type=Path, required=True)
    abilint: list[Word] = [parser.parse_args().check.resolve(), "--no-config"]
    if os.geteuid() != 0:
        parser.error("only root can start an image as its user")
    with tempfile.TemporaryDirectory(prefix="abilint-launches") as folder:
        work = Path(folder).resolve()
        old = work / "old"
        conda_create(old, OLD_RUNTIME)
        results = kernels(abilint, work, old) + activation(abilint, work, old) + images(abilint, work)
    print(f"{sum(results)} of {len(results)} agree")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
