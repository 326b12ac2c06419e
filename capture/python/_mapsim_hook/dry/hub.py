"""The Hugging Face Hub. The sandbox for files does not keep a dry run's garbage off it, and it may be out of reach."""

from __future__ import annotations

from typing import Any

from .. import observer

CHANGES = ("create_", "delete_", "upload_", "update_", "move_", "merge_", "super_squash_", "preupload_")
NO_KERNELS = b"the Hub's kernels could not be loaded, so PyTorch's own operators run in their place"


def refusal(name: str) -> Any:
    def refuse(*_: Any, **__: Any) -> None:
        raise PermissionError(f"a dry run changes nothing on the Hub, so {name} is refused; switch push_to_hub off")

    return refuse


def refuse_changes(hf_api: Any) -> None:
    for name in [name for name in vars(hf_api.HfApi) if name.startswith(CHANGES)]:
        setattr(hf_api.HfApi, name, refusal(name))
        if hasattr(hf_api, name):
            setattr(hf_api, name, refusal(name))


def do_without_kernels(hub_kernels: Any) -> None:
    """On seeing a GPU, `from_pretrained` fetches kernels for it."""
    kernelize = hub_kernels._kernels_kernelize

    def kernelize_if_possible(*arguments: Any, **keywords: Any) -> None:
        try:
            kernelize(*arguments, **keywords)
        except (OSError, ValueError, ImportError):
            if observer.current is not None:
                observer.current.library.mapsim_guess(NO_KERNELS)

    hub_kernels._kernels_kernelize = kernelize_if_possible


def attach(name: str, module: Any) -> None:
    if name == "huggingface_hub.hf_api":
        refuse_changes(module)
    elif hasattr(module, "_kernels_kernelize"):
        do_without_kernels(module)
