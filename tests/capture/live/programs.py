"""Random programs of several streams that are safe under PyTorch's allocator, as scripts for the live job.

PyTorch gives a freed block only to later tensors of the same stream, and first waits for the streams that were
recorded. So a program is safe if each kernel on a tensor comes after every unrecorded kernel on the tensors that the
same stream had freed before. These programs keep that rule with vector clocks of their own, and wait only
where the rule asks, or at random.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

Clock = Counter[int]  # For each stream, how many of its kernels.
EVENTS = 6


@dataclass
class Tensor:
    stream: int
    after: Clock  # The kernels that may have used its memory before.
    kernels: Clock = field(default_factory=Clock)
    recorded: set[int] = field(default_factory=set)


class Program:
    """With `tidy`, a tensor's stream waits for the tensor's unrecorded kernels before the free, as the manual of
    `record_stream` asks. Otherwise that wait comes only when a later kernel needs it."""

    def __init__(self, seed: int, streams: int, largest: int, tidy: bool) -> None:
        self.rng = random.Random(seed)
        self.largest, self.tidy = largest, tidy
        self.rows: list[str] = []
        self.clocks = [Clock() for _ in range(streams)]
        self.freed = [Clock() for _ in range(streams)]  # The unrecorded kernels on each stream's freed tensors.
        self.events: dict[int, Clock] = {}
        self.live: dict[int, Tensor] = {}

    def any_stream(self) -> int:
        return self.rng.randrange(len(self.clocks))

    def record_event(self, event: int, stream: int) -> None:
        self.rows.append(f"record_event,{event},,{stream}")
        self.events[event] = self.clocks[stream].copy()

    def wait_event(self, event: int, stream: int) -> None:
        self.rows.append(f"wait_event,{event},,{stream}")
        self.clocks[stream] |= self.events[event]

    def wait_stream(self, stream: int, earlier: int) -> None:
        self.record_event(EVENTS, earlier)
        self.wait_event(EVENTS, stream)

    def order(self, stream: int, after: Clock) -> None:
        for earlier, count in after.items():
            if self.clocks[stream][earlier] < count:
                self.wait_stream(stream, earlier)

    def host_waits(self, row: str, *done: Clock) -> None:
        self.rows.append(row)
        for clock in self.clocks:
            for other in done:
                clock |= other

    def touch(self, name: int, stream: int) -> None:
        tensor = self.live[name]
        self.order(stream, tensor.after)
        self.rows.append(f"touch,{name},,{stream}")
        self.clocks[stream][stream] += 1
        tensor.kernels[stream] = self.clocks[stream][stream]
        if stream != tensor.stream and self.rng.random() < 0.3:
            self.rows.append(f"record_stream,{name},,{stream}")
            tensor.recorded.add(stream)

    def allocate(self) -> None:
        name, stream = len(self.rows), self.any_stream()
        writer = self.any_stream() if self.rng.random() < 0.4 else stream
        self.order(writer, self.freed[stream])
        size = self.rng.choice([self.largest // 4, round(self.largest ** self.rng.uniform(0.4, 1))])
        self.rows.append(f"empty,{name},{size},{stream}")
        self.live[name] = Tensor(stream, self.freed[stream].copy())
        self.touch(name, writer)

    def free(self, name: int) -> None:
        tensor = self.live.pop(name)
        unrecorded = Clock({user: count for user, count in tensor.kernels.items() if user not in tensor.recorded})
        if self.tidy:
            self.order(tensor.stream, unrecorded)
        self.freed[tensor.stream] |= unrecorded
        self.rows.append(f"drop,{name},,{tensor.stream}")

    def step(self) -> None:
        roll, stream, event = self.rng.random(), self.any_stream(), self.rng.randrange(EVENTS)
        if not self.live or roll < (0.4 if len(self.live) < 12 else 0.2):
            self.allocate()
        elif roll < 0.65:
            self.free(self.rng.choice(list(self.live)))
        elif roll < 0.85:
            self.touch(self.rng.choice(list(self.live)), stream)
        elif roll < 0.89 or event not in self.events:
            self.record_event(event, stream)
        elif roll < 0.92:
            self.wait_event(event, stream)
        elif roll < 0.96:
            self.rows.append(f"advance,,,{stream}")
        elif roll < 0.97:
            self.host_waits(f"run_event,{event},,0", self.events[event])
        elif roll < 0.98:
            self.host_waits(f"run,,,{stream}", self.clocks[stream])
        elif roll < 0.99:
            self.host_waits(self.rng.choice(["run_all,,,", "sync,,,"]), *self.clocks)
        else:
            self.rows.append("empty_cache,,,")


def safe_program(seed: int, steps: int, largest: int) -> str:
    """It has 2 to 5 streams. Those of even seeds are tidy."""
    program = Program(seed, 2 + seed // 2 % 4, largest, tidy=seed % 2 == 0)
    for _ in range(steps):
        program.step()
    return " ".join(program.rows)
