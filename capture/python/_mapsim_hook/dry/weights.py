"""Checkpoints are mapped, not read, so only their shapes and small tensors cost anything.

values/host_weights.cpp of the observer skips the random fills and the copies.
"""

from __future__ import annotations

import functools
import os
import zipfile
from typing import Any


def spare_checkpoints(torch: Any, library: Any) -> None:
    load, from_file = torch.load, torch.UntypedStorage.from_file

    @functools.wraps(load)
    def load_mapped(f: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(f, (str, os.PathLike)) and zipfile.is_zipfile(f):
            keywords["mmap"] = True
        return load(f, *arguments, **keywords)

    def map_file(filename: Any, *arguments: Any, **keywords: Any) -> Any:
        storage = from_file(filename, *arguments, **keywords)
        if os.fsdecode(filename).endswith(".safetensors"):
            library.mapsim_ignore_contents(storage._cdata)
        return storage

    torch.load = load_mapped
    torch.UntypedStorage.from_file = staticmethod(map_file)
