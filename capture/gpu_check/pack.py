"""Gathers all that gpu-check needs into one folder, for a node with no network and none of the build's libraries."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path

MOST_BYTES = 50 << 20
C_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread)\.so")  # It must be the node's own, to go with its driver.
LAUNCHER = '#!/bin/sh\nhere=$(dirname "$0")\nexec python3 -B "$here/check/check.py" --build "$here" "$@"\n'


def pack(build: Path, examples: Path, folder: Path) -> str:
    """Returns a line for the user. Raises OSError."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise OSError(f"{folder} is not empty; name a new folder")
    skip = shutil.ignore_patterns("__pycache__", "*.cu", "*.cpp")
    shutil.copy2(build / "mapsim", folder)
    shutil.copytree(build / "lib/mapsim", folder / "lib/mapsim", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(Path(__file__).parent, folder / "check", ignore=skip)
    for source in (examples, build / "gpu"):
        if source.is_dir():
            shutil.copytree(source, folder / "gpu", ignore=skip, dirs_exist_ok=True)

    libraries = folder / "lib/mapsim/libraries"
    libraries.mkdir()
    needed = subprocess.run(["ldd", build / "mapsim"], capture_output=True, text=True, check=True).stdout
    for name, path in re.findall(r"(\S+) => (/.+) \(0x", needed):
        if not C_LIBRARY.match(name):
            shutil.copy(path, libraries / name)
    # The recorder falls back on a CUPTI beside itself.
    include = re.search(r"MAPSIM_CUPTI_INCLUDE:PATH=(/.*)", (build / "CMakeCache.txt").read_text())
    for cupti in sorted(Path(include[1]).parent.glob("lib*/libcupti.so.1[0-9]"))[-1:] if include else []:
        shutil.copy(cupti, folder / "lib/mapsim")

    (folder / "gpu-check").write_text(LAUNCHER)
    (folder / "gpu-check").chmod(0o755)
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        raise OSError(f"{folder} holds {size >> 20} MiB, over the limit of 50; pack an optimised build")
    return f"packed {size >> 20} MiB; copy {folder} to the node, and run gpu-check in it"
