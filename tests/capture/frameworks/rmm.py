"""A stand-in for the way RMM's resources are set and chained."""

from types import SimpleNamespace
from typing import Any

resources: dict[int, Any] = {}


def reinitialize(upstream: Any, devices: int = 0) -> None:
    resources[devices] = upstream


mr = SimpleNamespace(
    CallbackMemoryResource=lambda allocate, deallocate: SimpleNamespace(allocate=allocate, deallocate=deallocate),
    get_per_device_resource=resources.__getitem__,
    set_per_device_resource=resources.__setitem__,
    set_current_device_resource=lambda resource: resources.update({0: resource}),
)
_cuda = SimpleNamespace(gpu=SimpleNamespace(getDevice=lambda: 0))
