"""Jobs of several ranks:  distributed.py JOB"""

import os
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from common import run_named, say, train
from torch import nn
from torch.distributed.device_mesh import init_device_mesh

WIDTH = 2048


def start(backend: str | None = "nccl", **settings: Any) -> int:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group(backend, **settings)
    return int(dist.get_rank())


def layers(count: int) -> Any:
    with torch.device("cuda"):
        return nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(count)))


def batch(rows: int = 1024) -> Any:
    return torch.randn(rows, WIDTH, device="cuda")


def ddp() -> None:
    start()
    model = nn.parallel.DistributedDataParallel(layers(4))
    train(model.parameters(), lambda: model(batch()).sum())


def fsdp() -> None:
    from torch.distributed.fsdp import fully_shard

    start(device_id=torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    model = layers(4)
    for part in (*model, model):
        fully_shard(part)
    train(model.parameters(), lambda: model(batch()).sum())


def tensor_parallel() -> None:
    from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

    start(device_id=torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    mesh = init_device_mesh("cuda", (dist.get_world_size() // 4, 4), mesh_dim_names=("data", "tensor"))
    model = parallelize_module(layers(2), mesh["tensor"], {"0": ColwiseParallel(), "1": RowwiseParallel()})
    train(model.parameters(), lambda: model(batch()).sum())


def asynchronous() -> None:
    from torch.distributed import _symmetric_memory

    start()
    group = dist.group.WORLD.group_name
    _symmetric_memory.enable_symm_mem_for_group(group)
    weight = torch.empty(WIDTH, 512, device="cuda")
    _, (product,) = torch.ops.symm_mem.fused_all_gather_matmul(batch(), [weight], 0, group)
    say(shape=product.shape)


def pipeline() -> None:
    """Three stages, which learn their shapes from each other. Stage N has N + 1 layers."""
    from torch.distributed.pipelining import PipelineStage, Schedule1F1B

    start()
    stages = init_device_mesh("cuda", (3, dist.get_world_size() // 3), mesh_dim_names=("stage", "data"))["stage"]
    index = stages.get_local_rank()
    model = layers(index + 1)
    stage = PipelineStage(model, index, 3, torch.device("cuda", torch.cuda.current_device()), group=stages.get_group())
    schedule, optimizer = Schedule1F1B(stage, 4, nn.functional.mse_loss), torch.optim.AdamW(model.parameters())
    while True:
        schedule.step(*([batch()] if index == 0 else []), **({"target": batch(), "losses": []} if index == 2 else {}))
        optimizer.step()
        optimizer.zero_grad()


def exchanges() -> None:
    """Rank 0 prepares a file and some objects, and holds more than the others."""
    rank, prepared = start(None), Path("prepared.txt")
    if rank == 0:
        time.sleep(3)
        prepared.write_text("ready")
    dist.barrier()
    objects = [{"rows": 123} if rank == 0 else None]
    dist.broadcast_object_list(objects)
    number, ones = torch.tensor([77 if rank == 0 else 0], device="cuda"), torch.ones(2, device="cuda")
    dist.broadcast(number, 0)
    dist.all_reduce(ones)
    gathered = [None] * dist.get_world_size()
    dist.all_gather_object(gathered, "same")
    swapped = torch.empty(dist.get_world_size(), dtype=torch.long, device="cuda")
    dist.all_to_all_single(swapped, torch.full_like(swapped, 9))
    held = torch.empty(1 << 30 if rank == 0 else 1 << 20, dtype=torch.uint8, device="cuda")
    facts = [prepared.read_text(), objects, number.item(), ones.tolist(), gathered, swapped.tolist(), held.is_cuda]
    say(**{f"rank{rank}": facts})
    dist.destroy_process_group()


def spawned_rank(rank: int) -> None:
    dist.init_process_group("nccl", "tcp://127.0.0.1:29511", rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(layers(1))
    train(model.parameters(), lambda: model(batch(1024 * (rank + 1))).sum())


def spawns() -> None:
    torch.multiprocessing.spawn(spawned_rank, nprocs=2)


if __name__ == "__main__":
    run_named(globals())
