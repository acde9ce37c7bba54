#!/usr/bin/env python3
"""Compare `--on` and `needs` with real Debian roots from debootstrap, and with the roots of the built corpus."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

Word = str | Path

REPOSITORY = Path(__file__).resolve().parents[2]
RELEASES = {"debian:11": "bullseye", "debian:12": "bookworm", "debian:13": "trixie"}
RUNTIMES = {"GLIBC": "lib[cm].so.6", "GLIBCXX": "libstdc++.so.6", "CXXABI": "libstdc++.so.6", "GCC": "libgcc_s.so.1"}
# The corpus's interpreter is built on Debian 12. These are what its standard library needs, as in a slim Python image.
FOR_PYTHON = "libssl3 libsqlite3-0 libffi8 libbz2-1.0 liblzma5 libreadline8 libexpat1 libuuid1"
SITE = "usr/local/lib/python3.11/site-packages"


def rules(name: str) -> dict[str, Any]:
    return tomllib.loads((REPOSITORY / "rules" / name).read_text())


def output(*words: Word) -> str:
    return subprocess.run(words, check=False, stdout=subprocess.PIPE, text=True).stdout


def inside(root: Path, script: str) -> subprocess.CompletedProcess[str]:
    variables = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}
    command: list[Word] = [shutil.which("chroot") or "chroot", root, "sh", "-c", script]
    return subprocess.run(command, check=False, capture_output=True, text=True, env=variables, stdin=subprocess.DEVNULL)


def debian(work: Path, name: str) -> Path:
    root = work / RELEASES[name]
    if not (root / "etc/os-release").exists() or (root / "debootstrap").exists():
        subprocess.run(["debootstrap", "--variant=minbase", RELEASES[name], root], check=True, capture_output=True)
        shutil.copy("/etc/hosts", root / "etc/hosts")
    inside(root, "apt-get update").check_returncode()
    return root


def has_stated_versions(name: str, root: Path) -> bool:
    stated = next(system for system in rules("systems.toml")["system"] if system["name"] == name)["versions"]["x86_64"]
    real = []
    for series, library in RUNTIMES.items():
        paths = [path for top in ("lib", "usr/lib") for path in root.glob(f"{top}/x86_64-linux-gnu/{library}")]
        defined = re.findall(rf"Name: {series}_([\d.]+)$", output("readelf", "-V", *paths), re.MULTILINE)
        real.append(f"{series}_{max(defined, key=lambda number: [int(part) for part in number.split('.')])}")
    is_same: bool = real == stated.split()[: len(real)]
    print(f"{'ok   ' if is_same else 'WRONG'} {name} has {' '.join(real)}", flush=True)
    return is_same


def has_stated_packages(name: str, root: Path) -> bool:
    differences = rules("apt.toml")["release"][name]
    renamed = {**differences.get("renamed", {}), **differences.get("succeeded", {})}
    firsts = [(row["names"][0], row["debian"]) for row in rules("system.toml")["library"]]
    stated = {renamed.get(library, package) for library, package in firsts if library not in differences["absent"]}
    absent = stated - set(inside(root, "apt-cache pkgnames").stdout.split())
    print(f"{'WRONG' if absent else 'ok   '} {name} has {len(stated - absent)} of {len(stated)} names", *sorted(absent))
    return not absent


def cases(corpus: Path, group: str) -> list[tuple[Path, dict[str, Any]]]:
    """Give the built cases that have a root, each with its description."""
    files = sorted((REPOSITORY / "testdata/corpus/cases").glob(f"{group}/*/case.toml"))
    described = [(corpus / file.parent.name / "rootfs", tomllib.loads(file.read_text())) for file in files]
    return [(root, case) for root, case in described if "sysroot" in case and root.exists()]


def without_packages(source: Path, destination: Path) -> None:
    """Link a folder's files into another, less the installed packages."""
    destination.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-alT", source, destination], check=True)
    for site in destination.glob("**/lib/python3.11/site-packages"):
        shutil.rmtree(site)
        site.mkdir()


def essence(*words: Word) -> list[tuple[str, str, str]]:
    findings = json.loads(output(*words, "--no-config", "--format", "json"))["findings"]
    return sorted((one["severity"], one["rule"], one["fingerprint"]) for one in findings if one["packages"])


def is_same_outside(abilint: Path, work: Path, root: Path) -> bool:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        without_packages(root, Path(folder, "root"))
        subprocess.run(["cp", "-al", root / SITE, f"{folder}/packages"], check=True)
        outside = essence(abilint, f"{folder}/packages", "--on", f"{folder}/root")
    within = essence(abilint, "--root", root, f"/{SITE}")
    is_same = outside == within
    print(f"{'ok   ' if is_same else 'WRONG'} {root.parent.name}: {len(within)} findings", *set(outside) ^ set(within))
    return is_same


def works_after_needs(abilint: Path, name: str, base: Path, source: Path, probe: str) -> bool:
    """Run the line that `needs` prints for a name in a fresh root of that, and then the case's probe."""
    needs = json.loads(output(abilint, "needs", source / SITE, "--on", name, "--no-config", "--format", "json"))
    line = needs["install"] or "true"
    with tempfile.TemporaryDirectory(dir=base.parent) as folder:
        root = Path(folder, "root")
        subprocess.run(["cp", "-a", base, root], check=True)
        subprocess.run(["cp", "-alT", source / "usr/local", root / "usr/local"], check=True)
        for library in source.glob("usr/lib/x86_64-linux-gnu/libpython*"):
            shutil.copy(library, root / "usr/lib/x86_64-linux-gnu")
        shutil.copy("/proc/cpuinfo", root / "proc/cpuinfo")
        installed = inside(root, line)
        ran = inside(root, "LD_DEBUG=files " + probe.removeprefix("chroot rootfs "))
        loaded = {os.path.basename(path) for path in re.findall(r"calling init: (\S+)", ran.stderr)}
        packages = line.partition("--no-install-recommends")[2].split()
        lists = {package: inside(root, f"dpkg -L {package}").stdout.split() for package in packages}
        unused = [package for package, paths in lists.items() if loaded.isdisjoint(map(os.path.basename, paths))]
    works = installed.returncode == ran.returncode == 0
    counts = f"{len(packages)} packages, of which the probe does not load {len(unused)}"
    print(f"{'ok   ' if works else 'WRONG'} {source.parent.name} on {name}: {counts}", *unused, flush=True)
    if not works:
        print(installed.stderr, *(line for line in ran.stderr.splitlines() if "\t" not in line), sep="\n")
    return works


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", metavar="ABILINT", type=Path, required=True)
    parser.add_argument("--corpus", type=Path, default=Path(tempfile.gettempdir()) / "abilint-corpus")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "abilint-systems")
    options = parser.parse_args()
    abilint, applications = options.check.resolve(), cases(options.corpus, "applications")
    if not applications:
        parser.error("build the corpus first, with `cargo xtask compare corpus`")
    options.work.mkdir(exist_ok=True)
    with_packages = [root for root, _ in cases(options.corpus, "*") if any((root / SITE).glob("*"))]
    results = [is_same_outside(abilint, options.work, root) for root in with_packages]
    for name in RELEASES:
        root = debian(options.work, name)
        results += [has_stated_versions(name, root), has_stated_packages(name, root)]
        if name != "debian:11":
            inside(root, f"apt-get install -y --no-install-recommends {FOR_PYTHON}").check_returncode()
            results += [works_after_needs(abilint, name, root, one, case["probe"]) for one, case in applications]
    print(f"{sum(results)} of {len(results)} agree")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
