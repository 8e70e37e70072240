"""What the default install takes on disk, and whether wheels alone can make it on each platform.

    python -m benchmarks.install [--release CHECKOUT]

For this machine, pip installs into a new virtual environment, and all of that is counted, with its bytecode and pip
itself. For the others, uv unpacks and compiles their wheels here, which does not show that they run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHONS = ["3.11", "3.12", "3.13"]
PLATFORMS = {
    "Linux, x86_64": "x86_64-manylinux_2_28",
    "Linux, aarch64": "aarch64-manylinux_2_28",
    "macOS 14, Apple silicon": "aarch64-apple-darwin",
    "macOS 14, Intel": "x86_64-apple-darwin",
    "Windows, x86_64": "x86_64-pc-windows-msvc",
}
_ENVIRONMENT = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14", "PYTHONPATH": "", "PYTHONPYCACHEPREFIX": ""}


def megabytes(folder: str) -> int:
    """As `du -m` counts them."""
    return round(sum(path.lstat().st_blocks for path in Path(folder).rglob("*")) * 512 / 2**20)


def size_here(project: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True)
        python = f"{folder}/bin/python"
        _run(python, "-m", "ensurepip")
        _run(python, "-m", "pip", "install", "--only-binary=:all:", str(project))
        return megabytes(folder)


def size_on(platform: str, project: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        _uv(
            "install",
            platform,
            "--no-binary=backstory",
            "--compile-bytecode",
            "--target",
            folder,
            str(project),
        )
        return megabytes(folder)


def has_wheels(platform: str, python: str, project: Path) -> bool:
    try:
        _uv("compile", platform, "--python-version", python, str(project / "pyproject.toml"))
    except subprocess.CalledProcessError as error:
        if "No solution found" not in error.stderr:
            raise
        return False
    return True


def _uv(command: str, platform: str, *arguments: str) -> None:
    options = ["--only-binary=:all:", "--python-platform", platform]
    _run(sys.executable, "-m", "uv", "pip", command, *options, *arguments)


def _run(*command: str) -> None:
    subprocess.run(command, env=_ENVIRONMENT, check=True, capture_output=True, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--release", type=Path, help="a checkout to compare with")
    release = parser.parse_args().release
    for project in filter(None, [ROOT, release]):
        print(f"{project}\n  a virtual environment here: {size_here(project)} MB")
        for name, platform in PLATFORMS.items():
            if missing := [python for python in PYTHONS if not has_wheels(platform, python, project)]:
                print(f"  {name}: a wheel is missing for Python {', '.join(missing)}")
            else:
                print(f"  {name}: {size_on(platform, project)} MB of packages, all from wheels")


if __name__ == "__main__":
    main()
