"""PyTorch's own estimate of one peak of examples/measure_transformer.py, on fake tensors:  memtracker.py SPEC

Under fake tensors, AdamW and transformers take other paths than on a GPU unless they are told, so both are.
"""

import json
import sys

import torch
import transformers.masking_utils
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker
from transformers import GPT2Config, GPT2LMHeadModel

shape = dict(setting.split(":") for setting in sys.argv[1].split(",")[1:])
layers, width, batch, sequence = (int(shape[key]) for key in ("layers", "width", "batch", "sequence"))
transformers.masking_utils.find_packed_sequence_indices = lambda _: None
transformers.masking_utils.is_tracing = lambda *_: False
torch.set_default_dtype(torch.bfloat16 if shape["precision"] == "bf16" else torch.float32)
with FakeTensorMode():
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config(n_layer=layers, n_embd=width, n_head=width // 64, use_cache=False)).train()
    if shape["recompute"] == "True":
        model.gradient_checkpointing_enable()
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    tracker = MemTracker()
    tracker.track_external(model, optimizer)
    with tracker:
        for _ in range(2):
            tokens = torch.randint(50257, (batch, sequence), device="cuda")
            with torch.autocast("cuda", torch.bfloat16, enabled=shape["precision"] == "mixed"):
                loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            tracker.reset_mod_stats()
print(json.dumps(tracker.get_tracker_snapshot("peak")[torch.device("cuda", 0)]["Total"]))
