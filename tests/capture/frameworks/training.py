"""Training steps of 20,000 entries on the stand-in PyTorch:  training.py STEPS

It prints its time, and its peak memory after a tenth of the steps and at the end.
"""

import json
import resource
import sys
import time

import torch
from torch.optim import optimizer

steps, began, peaks = int(sys.argv[1]), time.perf_counter(), []
for _ in range(steps):
    for layer in range(133):
        tensors = [torch.allocate(layer) for _ in range(50)]
        for tensor in tensors:
            torch.free(tensor, layer)
        time.sleep(0.0002)  # PyTorch lets go of the interpreter in every operation.
    optimizer.step()
    peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
print(json.dumps({"seconds": time.perf_counter() - began, "early_mib": peaks[steps // 10], "final_mib": peaks[-1]}))
