"""Process groups for a rank that runs alone: no socket is opened, and every other rank has always arrived."""

from __future__ import annotations

import collections
import functools
import inspect
import os
import sys
import types
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlparse

from .. import observer
from .ranks import job

NCCL_ID_SIZE = 128
SAME_VALUES = b"other ranks are taken to hold the same values as this one"

stores: list[Any] = []  # PyTorch keeps only their C++ halves alive.
messages: collections.Counter[str] = collections.Counter()


def lone_store(c10d: Any, ranks: int) -> Any:
    class LoneStore(c10d.Store):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.values: dict[str, bytes] = {}

        def set(self, key: str, value: str | bytes) -> None:
            self.values[key] = value.encode() if isinstance(value, str) else value

        def get(self, key: str) -> bytes:
            return self.values.get(key, bytes(NCCL_ID_SIZE))

        def add(self, _key: str, _amount: int) -> int:
            return ranks

        def wait(self, *_: Any) -> None:
            pass

        def check(self, keys: list[str]) -> bool:
            return all(key in self.values for key in keys)

        def delete_key(self, key: str) -> bool:
            return self.values.pop(key, None) is not None

        def clone(self) -> LoneStore:
            return self

    stores.append(LoneStore())
    return stores[-1]


def meet_nobody(c10d: Any, url: str, **_: Any) -> Iterator[tuple[Any, int, int]]:
    query = dict(parse_qsl(urlparse(url).query))
    rank, ranks = (query.get(name.lower(), os.environ.get(name)) for name in ("RANK", "WORLD_SIZE"))
    if rank is None or ranks is None:
        raise ValueError("the job needs RANK and WORLD_SIZE; give mapsim dry-run --ranks N, or a torchrun command")
    job.join(int(rank), int(ranks))
    yield lone_store(c10d, int(ranks)), int(rank), int(ranks)


def fake_gloo() -> type:
    """Gloo connects to its peers as it is made. PyTorch's fake group does nothing."""
    fake = sys.modules["torch._C._distributed_c10d"].FakeProcessGroup
    fake._set_sequence_number_for_group = lambda _: None
    fake.options = types.SimpleNamespace()

    class MakesFakes(type):
        def __call__(cls, _store: Any, rank: int, size: int, *_: Any, **__: Any) -> Any:
            return getattr(fake, "_create_internal", fake)(rank, size)

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, fake)

    return MakesFakes("ProcessGroupGloo", (), {})


def next_message(group: Any, what: str) -> str:
    channel = f"{group.group_name}-{what}"
    messages[channel] += 1
    return os.path.join(job.folder, f"{channel}-{messages[channel]}")


def post(path: str, content: bytes) -> None:
    with open(f"{path}.part", "wb") as file:
        file.write(content)
    os.rename(f"{path}.part", path)


def after_barrier(c10d: Any, group: Any, _given: dict[str, Any]) -> None:
    """Rank 0 may have prepared files for the others."""
    if 0 not in c10d.get_process_group_ranks(group):
        return
    path = next_message(group, "barrier")
    if job.rank == 0:
        post(path, b"")
    else:
        job.await_mail(0, path)


def after_broadcast(c10d: Any, group: Any, given: dict[str, Any]) -> None:
    """Whole numbers on the CPU travel, because pickled objects are such."""
    tensor = given["tensor"]
    if not tensor.is_cpu or tensor.is_floating_point() or tensor.is_complex() or tensor.numel() == 0:
        return
    root = given["src"] if given.get("src") is not None else c10d.get_global_rank(group, given["group_src"])
    path = next_message(group, f"host-{root}")
    if job.rank == root:
        post(path, " ".join(map(str, map(int, tensor.flatten().tolist()))).encode())
    elif job.await_mail(root, path):
        with open(path, "rb") as file:
            tensor.copy_(tensor.new_tensor([int(word) for word in file.read().split()]).view_as(tensor))


def after_all_reduce(c10d: Any, group: Any, given: dict[str, Any]) -> None:
    tensor = given["tensor"]
    if tensor.is_cpu and observer.current is not None:
        observer.current.library.mapsim_guess(SAME_VALUES)
        if given.get("op", c10d.ReduceOp.SUM) == c10d.ReduceOp.SUM and tensor.element_size() > 1:
            tensor.detach().mul_(group.size())


def follow_collective(c10d: Any, name: str, after: Any) -> None:
    collective = getattr(c10d, name)
    signature = inspect.signature(collective)

    @functools.wraps(collective)
    def followed(*arguments: Any, **keywords: Any) -> Any:
        result = collective(*arguments, **keywords)
        given = signature.bind(*arguments, **keywords).arguments
        if job.ranks and not c10d._rank_not_in_group(given.get("group")):
            after(c10d, given.get("group") or c10d._get_default_group(), given)
        return result

    setattr(c10d, name, followed)


def of_new_group(_c10d: Any, given: dict[str, Any]) -> tuple[int, int]:
    return given["group_size"], given["group_rank"] or 0


def of_split_group(c10d: Any, given: dict[str, Any]) -> tuple[int, int]:
    own = c10d.get_rank(given.get("parent_pg"))
    return next(((len(part), list(part).index(own)) for part in given.get("split_ranks") or () if own in part), (0, 0))


def announce_groups(c10d: Any, name: str, size_and_place: Any) -> None:
    """NCCL learns of a group that is split off from all its ranks. The stand-in has to be told."""
    make = getattr(c10d, name)

    @functools.wraps(make)
    def announced(*arguments: Any, **keywords: Any) -> Any:
        if observer.current is not None:
            size, place = size_and_place(c10d, inspect.signature(make).bind(*arguments, **keywords).arguments)
            observer.current.groups.known = {None: (size, 0, 0, place)}  # A destroyed group's name may come again.
        return make(*arguments, **keywords)

    setattr(c10d, name, announced)


def attach(_name: str, c10d: Any) -> None:
    handlers = sys.modules["torch.distributed.rendezvous"]._rendezvous_handlers
    handlers.update(dict.fromkeys(("env", "tcp", "file"), functools.partial(meet_nobody, c10d)))
    c10d.ProcessGroupGloo = fake_gloo()
    announce_groups(c10d, "_new_process_group_helper", of_new_group)
    announce_groups(c10d, "split_group", of_split_group)
    for name, after in {"barrier": after_barrier, "broadcast": after_broadcast, "all_reduce": after_all_reduce}.items():
        follow_collective(c10d, name, after)
