"""A stand-in for CuPy's memory hooks, which are kept for each thread and called with keywords."""

import threading
from types import SimpleNamespace
from typing import Any

local = threading.local()


class MemoryHook:
    def __enter__(self) -> None:
        local.hook = self

    def __exit__(self, *_: object) -> None:
        del local.hook


def tell(what: str, address: int, size: int) -> None:
    sizes: dict[str, Any] = {"size": size} if what == "malloc" else {}
    getattr(local.hook, f"{what}_postprocess")(device_id=0, mem_size=size + 1, mem_ptr=address, pmem_id=0, **sizes)


cuda = SimpleNamespace(MemoryHook=MemoryHook, get_current_stream=lambda: SimpleNamespace(ptr=5))
