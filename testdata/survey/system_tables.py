#!/usr/bin/env python3
"""Write rules/systems.toml and rules/apt.toml from their sources."""

import argparse
import gzip
import json
import re
import subprocess
import tomllib
import urllib.request
from collections import defaultdict
from pathlib import Path

RULES = Path(__file__).resolve().parents[2] / "rules"
SERIES = ["GLIBCXX", "CXXABI", "GCC"]
NUMBER = re.compile(r"\d+(\.\d+)*")
LIBRARY = re.compile(
    rb"(?:usr/)?lib/(?:x86_64-linux-gnu/)?(?:pulseaudio/|blas/|lapack/)?([^/\s]+\.so[^/\s]*)\s+(\S+)\n"
)

# Each family with its name in pep600_compliance, its package manager, and its releases from the oldest on.
FAMILIES = {
    "debian": ("debian", "apt-get", "9 10 11 12 13"),
    "ubuntu": ("ubuntu", "apt-get", "18.04 20.04 22.04 24.04 25.04 25.10 26.04"),
    "rhel": ("rhubi", "dnf", "8 9 10"),
    "rockylinux": ("rockylinux", "dnf", "8 9 10"),
    "almalinux": ("almalinux", "dnf", "8 9 10"),
    "oraclelinux": ("oraclelinux", "dnf", "7 8 9 10"),
    "amazonlinux": ("amazonlinux", "dnf", "2 2023"),
    "centos": ("centos", "dnf", "stream9 stream10"),
    "fedora": ("fedora", "dnf", "39 40 41 42 43 44"),
    "opensuse": ("opensuse", "zypper", "15.5 15.6 16.0"),
}
WITH_YUM = ["oraclelinux:7", "amazonlinux:2"]
DEBIAN = "http://deb.debian.org/debian/dists/{}/main/Contents-amd64.gz"
UBUNTU = "http://archive.ubuntu.com/ubuntu/dists/{}/Contents-amd64.gz"
# The releases whose package names are compared, each with its code name and its index.
APT = {
    "debian:11": ("bullseye", DEBIAN),
    "debian:12": ("bookworm", DEBIAN),
    "debian:13": ("trixie", DEBIAN),
    "ubuntu:20.04": ("focal", UBUNTU),
    "ubuntu:22.04": ("jammy", UBUNTU),
    "ubuntu:24.04": ("noble", UBUNTU),
    "ubuntu:26.04": ("resolute", UBUNTU),
}


def git(repository: Path, *words: str) -> str:
    return subprocess.check_output(["git", "-C", repository, *words], text=True)


def numbers(text: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", text)]


def versions(repository: Path, architecture: str, name: str) -> str:
    """Give the newest version of each series, and glibc's versions that are no numbers."""
    measured = json.loads(git(repository, "show", f"HEAD:cache/{architecture}/{name}.json"))
    symbols = measured["symbols"]
    words = [f"GLIBC_{measured['glibc_version']}"]
    words += [f"{series}_{max(filter(NUMBER.fullmatch, symbols[series]), key=numbers)}" for series in SERIES]
    words += [f"GLIBC_{marker}" for marker in symbols["GLIBC"] if marker.startswith("ABI_")]
    return " ".join(words)


def systems(repository: Path) -> str:
    commit = git(repository, "rev-parse", "--short", "HEAD").strip()
    lines = [
        "# The systems that `--on` knows by name. testdata/survey/system_tables.py writes this file.",
        "#",
        "# `versions` has, for each architecture, the newest symbol versions of the system's own libc, libstdc++ and libgcc_s",
        "# with its updates applied, and glibc's versions that are no numbers. The releases of a family are in order of age.",
        "",
        f'source = "The measurements of official images in mayeut/pep600_compliance at {commit} (MIT licence)"',
    ]
    for family, (stored, manager, releases) in FAMILIES.items():
        for release in releases.split():
            name = f"{family}:{release}"
            lines += ["", "[[system]]", f'name = "{name}"']
            if name in APT:
                lines.append(f'code_name = "{APT[name][0]}"')
            lines.append(f'manager = "{"yum" if name in WITH_YUM else manager}"')
            for architecture in ["x86_64", "aarch64"]:
                words = versions(repository, architecture, f"{stored}-{release}")
                lines.append(f'versions.{architecture} = "{words}"')
    return "\n".join(lines) + "\n"


def holders(url: str) -> dict[str, list[str]]:
    """Give the packages that hold each library, where the loader finds it."""
    found: dict[str, list[str]] = defaultdict(list)
    with urllib.request.urlopen(url) as response, gzip.open(response) as index:
        for line in index:
            if b".so" in line and (match := LIBRARY.fullmatch(line)):
                found[match[1].decode()] += [place.split("/")[-1] for place in match[2].decode().split(",")]
    return found


def nearest(packages: list[str], usual: str) -> str:
    """Choose the package whose name is most like the one in Debian 12."""
    return min(packages, key=lambda package: (not package.startswith(usual), "-dev" in package, len(package), package))


def apt() -> str:
    rows = tomllib.loads((RULES / "system.toml").read_text())["library"]
    indexes = {name: holders(url.format(code)) for name, (code, url) in APT.items()}
    usual = indexes["debian:12"]
    lines = [
        "# Where the packages of a release differ from those of Debian 12 in system.toml. testdata/survey/system_tables.py",
        "# writes this file.",
        "#",
        "# renamed    the package that holds the library there",
        "# succeeded  it has only another major version of the library, in this package",
        "# absent     it has no version of the library",
        "",
        'source = "The Contents index of each release for amd64"',
    ]
    for release, index in indexes.items():
        renamed, succeeded, absent = [], [], []
        for row in rows:
            for name in (name for name in row["names"] if row["debian"] in usual.get(name, [])):
                stem = name.split(".so")[0] + ".so."
                others = sorted((other for other in index if other.startswith(stem)), key=numbers)
                if name in index:
                    if row["debian"] not in index[name]:
                        renamed.append(f'renamed."{name}" = "{nearest(index[name], row["debian"])}"')
                elif others:
                    succeeded.append(f'succeeded."{name}" = "{nearest(index[others[-1]], row["debian"])}"')
                else:
                    absent.append(name)
        lines += ["", f'[release."{release}"]', *renamed, *succeeded, f"absent = {json.dumps(absent)}"]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compliance", type=Path, help="a clone of mayeut/pep600_compliance")
    (RULES / "systems.toml").write_text(systems(parser.parse_args().compliance))
    (RULES / "apt.toml").write_text(apt())


if __name__ == "__main__":
    main()
