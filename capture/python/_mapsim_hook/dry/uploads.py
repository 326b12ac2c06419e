"""Keeps a dry run's garbage off the Hugging Face Hub, where the sandbox for files does not reach."""

from __future__ import annotations

from typing import Any

CHANGES = ("create_", "delete_", "upload_", "update_", "move_", "merge_", "super_squash_", "preupload_")


def refusal(name: str) -> Any:
    def refuse(*_: Any, **__: Any) -> None:
        raise PermissionError(f"a dry run changes nothing on the Hub, so {name} is refused; switch push_to_hub off")

    return refuse


def attach(_name: str, module: Any) -> None:
    for name in list(vars(module.HfApi)):
        if name.startswith(CHANGES):
            setattr(module.HfApi, name, refusal(name))
            if hasattr(module, name):
                setattr(module, name, refusal(name))
