"""Checkpoints are mapped, not read, so only their shapes and small tensors cost anything.

values/host_weights.cpp of the observer skips the random fills and the copies.
"""

from __future__ import annotations

import functools
import os
import re
import zipfile
from typing import Any

OTHER_FILE, MODEL_FILE = 1, 2  # As HostContents in host_weights.hpp.
MODEL_NAME = re.compile(r"(model|consolidated)[^/]*\.safetensors$")
HELD_BACK_SINCE = int(os.environ.get("MAPSIM_HELD_BACK_SINCE", "0"))


def stays_as_it_is(path: Any) -> bool:
    """A mapping breaks if its file is written again. In the sandbox, that happens only to what the job has written."""
    return zipfile.is_zipfile(path) and os.stat(path).st_ctime < HELD_BACK_SINCE


def spare_checkpoints(torch: Any, library: Any) -> None:
    load, from_file = torch.load, torch.UntypedStorage.from_file

    @functools.wraps(load)
    def load_mapped(f: Any, *arguments: Any, **keywords: Any) -> Any:
        if keywords.get("mmap") is None and isinstance(f, (str, os.PathLike)) and stays_as_it_is(f):
            keywords["mmap"] = True
        return load(f, *arguments, **keywords)

    def map_file(filename: Any, *arguments: Any, **keywords: Any) -> Any:
        storage = from_file(filename, *arguments, **keywords)
        is_model = MODEL_NAME.search(os.fsdecode(filename))
        library.mapsim_set_host_contents(storage._cdata, MODEL_FILE if is_model else OTHER_FILE)
        return storage

    torch.load = load_mapped
    torch.UntypedStorage.from_file = staticmethod(map_file)
