"""A few arrays in CuPy or JAX:  arrays.py cupy|jax"""

import importlib
import json
import sys

COUNT = 1 << 22

arrays = importlib.import_module({"cupy": "cupy", "jax": "jax.numpy"}[sys.argv[1]])
kept = [arrays.ones(COUNT, dtype="float32") + number for number in range(4)]
print(json.dumps({"sum": float(sum(array[0] for array in kept)), "live_bytes": 4 * 4 * COUNT}))
