"""Writes the trace of ./dev demo: a made-up fine-tuning run of a small transformer, with batches of varying length.

python3 examples/make_demo_trace.py > examples/fine-tuning.csv
"""

import random

LAYERS, WIDTH, HEADS, VOCABULARY, BATCH, STEPS = 6, 1024, 16, 32_000, 8, 12
HALF, FLOAT = 2, 4
WEIGHTS = {"qkv": 3 * WIDTH * WIDTH, "out": WIDTH * WIDTH, "up": 4 * WIDTH * WIDTH, "down": 4 * WIDTH * WIDTH}


def alloc(name: str, size: int) -> None:
    print(f"alloc,{name},{size}")


def free(name: str) -> None:
    print(f"free,{name},")


def activations(length: int) -> dict[str, int]:
    """What each part of a layer keeps for the backward pass."""
    hidden = BATCH * length * WIDTH * HALF
    return {"qkv": 3 * hidden, "out": BATCH * HEADS * length * length * HALF, "up": 4 * hidden, "down": hidden}


def step(length: int, is_first: bool) -> None:
    kept = [
        (f"{layer}.{part}", size, WEIGHTS[part])
        for layer in range(LAYERS)
        for part, size in activations(length).items()
    ]
    for name, size, _ in kept:
        alloc("scratch", size)
        alloc(f"act{name}", size)
        free("scratch")
    alloc("logits", BATCH * length * VOCABULARY * FLOAT)
    alloc("logits.grad", BATCH * length * VOCABULARY * FLOAT)
    free("logits")
    free("logits.grad")
    for name, _, weights in reversed(kept):
        alloc(f"grad{name}", weights * FLOAT)
        free(f"act{name}")
    for name, _, weights in kept:
        if is_first:
            alloc(f"adam{name}", 2 * weights * FLOAT)
        free(f"grad{name}")


def main() -> None:
    print("op,id,size")
    alloc("embedding", VOCABULARY * WIDTH * FLOAT)
    for layer in range(LAYERS):
        for part, weights in WEIGHTS.items():
            alloc(f"weight{layer}.{part}", weights * FLOAT)
    rng = random.Random(0)
    for number in range(STEPS):
        step(rng.randrange(256, 1024), number == 0)


if __name__ == "__main__":
    main()
