"""What a migration may ask for, and what the simulator charges for it, worked out by hand."""

import contextlib
import random
from collections.abc import Callable
from typing import Any

from tests.python.package import mapsim
from tests.support.machines import GIB, TWO_TIERS, MachineTest, kernel, machine, row

Step = Callable[[Any, list[mapsim.Range]], bool | None]
# `a` fills HBM, and `b` lies in the host's memory. Either takes 0.4 s over the link, and 0.04 s from HBM.
A_AND_B = (row("alloc", "a", 4 * GIB), row("alloc", "b", 4 * GIB))


def scripted(**steps: Step) -> type[mapsim.Migration]:
    """A step such as `before_0` gets the tiers, and the ranges that have landed."""

    class Scripted(mapsim.Migration):
        def __init__(self, tiers: mapsim.Tiers) -> None:
            super().__init__(tiers)
            self.ranges: list[mapsim.Range] = []

        def take(self, name: str) -> bool | None:
            return steps[name](self.tiers, self.ranges) if name in steps else None

        def landed(self, range: mapsim.Range, tier: int) -> None:
            self.ranges.append(range)
            self.take("landed")

        def before(self, launch: mapsim.Launch) -> bool | None:
            return self.take(f"before_{launch.number}")

        def beside(self, launch: mapsim.Launch) -> None:
            self.take(f"beside_{launch.number}")

    return Scripted


def swap(timing: str, back: bool = False, claim: bool = False) -> Step:
    def step(tiers: Any, ranges: list[mapsim.Range]) -> bool:
        coming, leaving = ranges[:2] if back else ranges[1::-1]
        tiers.exchange(coming, [leaving], timing)
        return claim

    return step


def evict_unnoticed(tiers: Any, ranges: list[mapsim.Range]) -> None:
    tiers.exchange((0, 0), ranges[:1], "unnoticed")


def pause(seconds: float, stream: int = 0) -> list[str]:
    """A kernel that reads one byte. One without accesses would be taken to read all memory."""
    return [*kernel(seconds=seconds, stream=stream), row("read", "b", 1)]


class PhysicsTest(MachineTest):
    def run_with(self, *rows: str, tiers: str = TWO_TIERS, **steps: Step) -> Any:
        return mapsim.replay(self.trace(*rows), machine=self.write("machine.toml", tiers), migration=scripted(**steps))

    def takes(self, result: Any, seconds: float) -> None:
        """Queued moves go in 256 pieces, and one that comes follows one that leaves."""
        self.close(result["seconds"], seconds, within=0.01)

    def test_a_kernel_waits_for_what_is_fetched_ahead_just_before_it(self) -> None:
        self.takes(self.run_with(*A_AND_B, *kernel("b"), before_0=swap("ahead", claim=True)), 0.4 + 0.04)

    def test_an_unnoticed_move_leaves_the_data_far_for_now(self) -> None:
        result = self.run_with(*A_AND_B, *kernel("b"), before_0=swap("unnoticed", claim=True))
        self.assertEqual(result["links"]["gpu-host"]["back_bytes"], 8 * GIB)

    def test_an_unnoticed_victim_is_far_once_the_kernel_has_waited_for_its_room(self) -> None:
        for timing in ("ahead", "at_once", "in_turn"):
            for gib in (4, 3):

                def step(tiers: Any, ranges: list[mapsim.Range], timing: str = timing, gib: int = gib) -> None:
                    evict_unnoticed(tiers, ranges)
                    tiers.exchange((ranges[1][0], ranges[1][0] + gib * GIB), [], timing)

                # As much of `a` has left as has come of `b`, so the kernel finds 4 GiB far.
                result = self.run_with(*A_AND_B, *kernel("a", "b"), before_0=step)
                self.close(result["links"]["gpu-host"]["back_bytes"], (gib + 4) * GIB)

    def test_no_kernel_finds_more_in_hbm_than_fits(self) -> None:
        for seed in range(60):
            chance = random.Random(seed)

            def stir(tiers: Any, ranges: list[mapsim.Range], chance: random.Random = chance) -> None:
                for _ in range(chance.randrange(6)):
                    begin = chance.choice(ranges)[0] + chance.randrange(4) * GIB
                    part = (begin, begin + GIB)
                    timing = chance.choice(["unnoticed", "unnoticed", "unnoticed", "ahead", "at_once"])
                    with contextlib.suppress(mapsim.ContractError):
                        tiers.exchange(*chance.choice([(part, []), ((0, 0), [part])]), timing)

            steps: dict[str, Any] = {f"{call}_{number}": stir for call in ("before", "beside") for number in range(8)}
            for reader in range(8):
                chance.seed(seed)
                rows = [line for n in range(8) for line in (kernel("a", "b") if n == reader else pause(0.03))]
                result = self.run_with(*A_AND_B, *rows, **steps)
                read_far = result["links"]["gpu-host"]["back_bytes"] - result["fetched_bytes"]
                self.assertGreaterEqual(read_far, 4 * GIB - 1, (seed, reader))

    def test_a_victim_keeps_its_room_while_a_kernel_of_another_stream_uses_it(self) -> None:
        def fetch(tiers: Any, ranges: list[mapsim.Range]) -> None:
            tiers.exchange(ranges[1], [], "ahead")

        first, last = (*A_AND_B, *kernel("a", seconds=2)), kernel("b", seconds=1, stream=1)
        self.takes(self.run_with(*first, *pause(0.5, stream=1), *last, before_0=evict_unnoticed, before_2=fetch), 2 + 1)
        self.takes(self.run_with(*first, *last, beside_0=swap("at_once")), 0.4 + 2 + 1)

    def test_data_that_has_not_come_cannot_be_read_on_its_way_out(self) -> None:
        rows = (*A_AND_B, *kernel(), *kernel(), *kernel("b"))
        result = self.run_with(*rows, beside_0=swap("unnoticed"), beside_1=swap("unnoticed", back=True))
        self.takes(result, 0.4 + 0.4 + 0.4)

    def test_data_leaves_only_after_the_kernel_that_uses_it(self) -> None:
        self.takes(self.run_with(*A_AND_B, *kernel("a", seconds=1), beside_0=swap("ahead")), 1 + 0.4)

    def test_room_is_free_only_once_its_victims_have_left(self) -> None:
        rows = (A_AND_B[0], *kernel(), A_AND_B[1], *kernel(writes=("b",), seconds=1))
        self.takes(self.run_with(*rows, beside_0=evict_unnoticed), 0.4 + 1)

        # Another trace does not get that room either.
        first = self.trace(A_AND_B[0], *kernel(seconds=1), name="first.csv")
        second = self.trace(*kernel(seconds=0.01), A_AND_B[1], *kernel(writes=("b",)), name="second.csv")
        policy = scripted(beside_0=lambda tiers, ranges: evict_unnoticed(tiers, ranges) if ranges else None)
        ranks = mapsim.replay(f"{first}+{second}", machine=self.folder / "machine.toml", migration=policy)["ranks"]
        self.close(ranks[1]["memories"]["hbm"]["peak"], 0.02 * 10 * GIB, within=0.1)

    def test_moves_after_the_last_kernel_are_paid(self) -> None:
        def evict(tiers: Any, ranges: list[mapsim.Range]) -> None:
            tiers.exchange((0, 0), ranges[:1])

        self.takes(self.run_with(*kernel(seconds=1), A_AND_B[0], landed=evict), 1 + 0.4)

    def test_a_managed_buffer_cannot_slip_in_as_it_lands(self) -> None:
        rows = (row("alloc", "a", 4 * GIB, kind="managed"), *kernel("a"))
        self.takes(self.run_with(*rows, landed=lambda tiers, ranges: tiers.exchange(ranges[0])), 0.4 + 0.04)

    def test_thrashing_may_stand_for_the_moves_if_it_is_enough(self) -> None:
        def thrash(size: int) -> Step:
            return lambda tiers, _: tiers.thrash(size, "at_once") or True

        self.takes(self.run_with(*A_AND_B, *kernel("b"), before_0=thrash(4 * GIB)), 0.4 + 0.04)
        with self.assertRaisesRegex(mapsim.ContractError, "1.00 GiB that it touches never come"):
            self.run_with(*A_AND_B, *kernel("b"), before_0=thrash(3 * GIB))

    def test_one_passage_does_not_serve_ten_scans(self) -> None:
        rows = (*A_AND_B, *kernel(), *(row("read", name, touched=40 * GIB) for name in "ab"))
        result = self.run_with(*rows, before_0=swap("at_once", claim=True))
        self.assertEqual(result["links"]["gpu-host"]["back_bytes"], 40 * GIB)

    def test_thrashing_does_not_hide_the_latency_of_a_pointer_chase(self) -> None:
        slow = machine(("hbm", "4 GiB", "100 GiB/s"), ("host", "16 GiB", "10 GiB/s")) + 'latency = "1 ms"\n'
        rows = (*A_AND_B, *kernel(), row("read", "b", pattern="dependent", touched=128_000))
        result = self.run_with(*rows, tiers=slow, before_0=lambda tiers, _: tiers.thrash(128_000) or True)
        self.takes(result, 1000 * 1e-3)

    def test_only_what_the_kernel_overwrites_may_be_discarded_while_live(self) -> None:
        def discard_and_swap(tiers: Any, ranges: list[mapsim.Range]) -> bool | None:
            tiers.discard(ranges[1])
            return swap("at_once", claim=True)(tiers, ranges)

        result = self.run_with(*A_AND_B, *kernel("b"), *kernel(writes=("b",)), before_1=discard_and_swap)
        self.assertEqual((result["fetched_bytes"], result["evicted_bytes"]), (0, 4 * GIB))
        for accesses in (
            [row("read", "b"), row("write", "b")],
            [row("write", "b", 3 * GIB)],
            [row("write", "b", pattern="random")],
            [],
        ):
            with self.subTest(accesses), self.assertRaisesRegex(mapsim.ContractError, "of live data"):
                self.run_with(*A_AND_B, *kernel("b"), *kernel(), *accesses, before_1=discard_and_swap)

    def test_stale_bytes_under_a_new_buffer_may_be_discarded_until_it_writes_them(self) -> None:
        def evict(tiers: Any, ranges: list[mapsim.Range]) -> None:
            tiers.discard(ranges[0])
            tiers.exchange((0, 0), ranges[:1])

        rows = (A_AND_B[0], *kernel("a"), row("free", "a"), A_AND_B[1], *kernel(), *kernel(writes=("b",)), *kernel())
        self.assertEqual(self.run_with(*rows, before_1=evict)["evicted_bytes"], 0)
        with self.assertRaisesRegex(mapsim.ContractError, "4.00 GiB of live data"):
            self.run_with(*rows, before_3=evict)

    def test_a_refused_call_changes_nothing(self) -> None:
        def try_to_lose(tiers: Any, ranges: list[mapsim.Range]) -> None:
            for outgoing in ([], [ranges[0], ranges[0]], [ranges[1]]):
                with contextlib.suppress(mapsim.ContractError):
                    tiers.exchange(ranges[1], outgoing)
            with contextlib.suppress(mapsim.ContractError):
                tiers.discard(ranges[1])

        result = self.run_with(*A_AND_B, *kernel("b"), before_0=try_to_lose)
        self.assertEqual((result["moved_bytes"], result["links"]["gpu-host"]["back_bytes"]), (0, 4 * GIB))
