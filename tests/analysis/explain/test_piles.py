"""A leak, garbage, growing blocks and the layers of one pass, told apart."""

import itertools
import pickle
import random
from pathlib import Path
from typing import Any

from tests.analysis.explain.cases import ExplainTest, mib
from tests.support.harness import CORPUS, FAULTS, MIB, RECORDINGS, needs_corpus, needs_recordings
from tests.support.snapshots import entry, freed

LOOP = [("train.py", 9, "main")]


class PileTest(ExplainTest):
    def recorded(self, script: str, callers: dict[str, list[tuple[str, int, str]]] | None = None) -> Path:
        """A snapshot without marks. Each first letter of a name is a line of its own, inside that letter's callers."""
        live: dict[str, tuple[int, int]] = {}
        history: list[dict[str, Any]] = []
        for at, word in enumerate(script.replace("|", "").split()):
            name, _, amount = word.strip("-").partition("=")
            if word.startswith("-"):
                history += freed(*live.pop(name))
                continue
            live[name] = at << 34, int(float(amount) * MIB)
            frames = (callers or {}).get(name[0], [("train.py", ord(name[0]), "step"), *LOOP])
            stack = [dict(zip(("filename", "line", "name"), frame, strict=True)) for frame in frames]
            history.append(entry("alloc", *live[name], frames=stack))
        return self.write("run.pickle", pickle.dumps({"segments": [], "device_traces": [history]}))

    def each_way(self, script: str, *words: object) -> list[Any]:
        """Its growth with marks, with stacks, and with neither."""
        traces = self.trace(script, "marks.csv"), self.recorded(script), self.trace(script.replace("|", ""), "bare.csv")
        return [self.explain(trace, *words)["growth"] for trace in traces]


class GarbageTest(PileTest):
    def test_a_sawtooth(self) -> None:
        found = self.explain(FAULTS / "gc-sawtooth.pickle")
        growth = found["growth"]
        self.assertEqual((growth["trend"], growth["leak"], mib(found, "peak_requested")), ("garbage", None, [1800]))
        self.assertEqual(mib(growth["garbage"], "per_step", "total"), [100, 1000])
        self.assertEqual(growth["garbage"]["stack"], ["job.py:50 in x"])
        self.assertNotIn("nothing leaks", found["verdict"])

    def test_a_failure_before_the_first_collection(self) -> None:
        found = self.explain(FAULTS / "gc-sawtooth.pickle", "--capacity", "1500m")
        self.assertEqual((found["growth"]["trend"], found["growth"]["leak"]), ("garbage", None))

    def test_collections_at_any_distance(self) -> None:
        for seed in range(6):
            rng = random.Random(seed)
            waits = [rng.randint(5, 12) for _ in range(4)] if seed % 2 else [rng.randint(5, 12)] * 4
            size, script = rng.randint(5, 60), "w=500 "
            for wait in waits:
                script += "".join(f"| a=300 b=120 g{i}={size} -b c=80 -a -c " for i in range(wait))
                script += "".join(f"-g{i} " for i in range(wait))
            for growth in self.each_way(
                script + "".join(f"| a=300 b=120 g{i}={size} -b c=80 -a -c " for i in range(4))
            ):
                self.assertEqual((growth["trend"], growth["leak"]), ("garbage", None), seed)
                self.assertEqual(mib(growth["garbage"], "per_step", "total"), [size, size * max(waits)], seed)

    def test_a_leak_after_one_early_collection(self) -> None:
        steps = [f"| a=300 g{i}=20 -a " for i in range(40)]
        script = "w=500 " + "".join(steps[:4]) + "-g0 -g1 -g2 -g3 " + "".join(steps[4:])
        self.assertEqual(self.script(script)["growth"]["trend"], "leak")


class LeakTest(PileTest):
    def test_a_window_and_a_warm_up_are_no_leak(self) -> None:
        window = "".join(f"| t=400 k{i}=30 -t u=90 -u " + (f"-k{i - 8} " if i >= 8 else "") for i in range(30))
        warm_up = "".join("| t=400 -t u=90 -u " + (f"k{i}=30 " if i < 6 else "") for i in range(30))
        for script in (window, warm_up):
            self.assertEqual(self.script(script)["growth"]["trend"], "steady")

    def test_a_leak_that_starts_late_or_skips_steps(self) -> None:
        for leaks, total in ((range(30, 40), 300), (range(9, 40, 10), 120)):
            script = "".join("| t=400 " + (f"k{i}=30 " if i in leaks else "") + "-t " for i in range(40))
            growth = self.script(script)["growth"]
            self.assertEqual(growth["trend"], "leak")
            self.assertAlmostEqual(growth["leak"]["total"] / MIB, total, delta=30)

    def test_a_leak_beside_garbage(self) -> None:
        def step(i: int) -> str:
            return f"| t=400 k{i}=100 g{i}=10 -t " + "".join(f"-g{j} " for j in range(i - 9, i + 1) if i % 10 == 9)

        growth = self.script("".join(map(step, range(27))))["growth"]
        self.assertEqual((growth["trend"], mib(growth["leak"], "per_step")), ("leak", [100]))
        self.assertEqual(mib(growth["garbage"], "per_step"), [10])

    def test_gradients_that_the_last_step_still_holds_are_no_climb(self) -> None:
        script = "w=100 " + "".join("| a=300 g=100 -a " + ("-g " if i < 4 else "") for i in range(5))
        self.assertEqual(self.script(script)["growth"]["trend"], "steady")


class GrowingTest(PileTest):
    def test_random_batches_do_not_grow(self) -> None:
        for seed in range(40):
            rng = random.Random(seed)
            batches = [rng.randint(20, 60) for _ in range(5 + seed % 4)]
            script = "w=100 o=1 " + "".join(f"| a={9 * batch} -o o={batch} -a " for batch in batches)
            self.assertIsNone(self.script(script)["growth"]["growing"], batches)

    def test_a_sequence_that_gets_longer_without_a_cache(self) -> None:
        script = "w=500 x0=1 " + "".join(f"| a={100 + 10 * i} -a x{i}={1 + i / 8} -x{i - 1} " for i in range(1, 16))
        growth = self.script(script)["growth"]
        self.assertEqual((growth["trend"], mib(growth["growing"], "per_step")), ("growing", [10]))

    def test_a_cache_that_is_copied_every_few_steps(self) -> None:
        def step(i: int) -> str:
            return "| t=50 -t " + (f"k{i}={100 + 12 * i} -k{i - 8} " if i % 8 == 0 else "")

        growth = self.script("w=500 k0=100 " + "".join(map(step, range(1, 60))))["growth"]
        self.assertEqual((growth["trend"], mib(growth["growing"], "per_step")), ("growing", [12]))

    def decoding(self, steps: int, prompt: int) -> str:
        """Each of three layers copies its cache to one that is 4 MiB larger."""
        script = "w=500 " + "".join(f"{name}0={prompt} " for name in "klm")
        for i in range(1, steps):
            script += "| x=2 " + "".join(f"{name}{i}={prompt + 4 * i} -{name}{i - 1} t=9 -t " for name in "klm")
            script += "o=30 -o -x "
        return script

    def test_a_kv_cache(self) -> None:
        for steps, prompt in ((30, 4), (12, 200)):
            for growth in self.each_way(self.decoding(steps, prompt)):
                self.assertEqual((growth["trend"], growth["leak"], growth["large_step"]), ("growing", None, None))
                self.assertEqual(mib(growth["growing"], "per_step"), [12])

    def test_a_kv_cache_that_runs_out(self) -> None:
        found = self.script(self.decoding(60, 4), "--capacity", "1GiB", "--allocator", "cuda-malloc")
        self.assertEqual((found["state"], found["growth"]["trend"]), ("full", "growing"))
        self.assertIn("12.0 MiB a step", found["verdict"])

    def test_a_cache_of_blocks_that_only_pile_up(self) -> None:
        found = self.script("w=500 " + "".join(f"| t=90 page{i}=16 -t " for i in range(9)))
        self.assertEqual((found["growth"]["trend"], found["growth"]["growing"]), ("leak", None))
        self.assertIn("a cache", found["verdict"])


class LayersTest(PileTest):
    LAYERS = "e=20 " + "".join(f"a{i}=40 t=60 -t c{i}=50 " for i in range(8))

    def test_one_forward_pass(self) -> None:
        found = self.explain(FAULTS / "one-forward-pass-called-a-leak.pickle")
        self.assertEqual((found["steps"], found["growth"]["trend"], found["growth"]["leak"]), ([], "unknown", None))

    def test_a_loop_in_the_body_of_forward(self) -> None:
        inline = {name: [("model.py", ord(name), "forward"), *LOOP] for name in "eatc"}
        self.assertEqual(self.explain(self.recorded(self.LAYERS, inline))["steps"], [])

    def test_what_is_freed_in_the_end_may_be_layers(self) -> None:
        for kept in (2, 40):
            script = "w=500 " + "".join(f"t=60 a{i}={kept} -t u=70 -u " for i in range(8))
            self.assertEqual(self.explain(self.recorded(script))["growth"]["trend"], "leak")
            found = self.explain(self.recorded(script + "".join(f"-a{i} " for i in range(8))))
            self.assertEqual((found["growth"]["trend"], found["growth"]["leak"]), ("unknown", None))
            self.assertIn("layers of one pass", found["verdict"])

    def test_a_head_after_layers_that_keep_their_cache(self) -> None:
        layers = "".join(f"n=8 t=60 -n k{i}=4 -t u=70 -u " for i in range(16))
        self.assertEqual(self.script("w=500 " + layers)["growth"]["trend"], "leak")
        self.assertEqual(self.script("w=500 " + layers + "n=8 logits=200")["growth"]["trend"], "unknown")

    def test_the_layers_of_a_backward_pass_that_recomputes(self) -> None:
        hook = [("/torch/utils/checkpoint.py", 1, "unpack_hook")]
        callers = {"t": [("model.py", 5, "forward"), *hook], "u": [("model.py", 6, "forward"), *hook], "g": []}
        script = "w=500 " + "".join(f"t=300 u=200 g{i}=50 -u -t " for i in range(12))
        self.assertEqual(self.explain(self.recorded(script, callers))["steps"], [])

    def test_whole_passes_that_are_kept_are_a_leak(self) -> None:
        one = "x{0}=3 " + "".join(f"a{{0}}_{i}=40 t=60 -t c{{0}}_{i}=50 " for i in range(6)) + "h=90 o{0}=9 -h "
        for growth in self.each_way("w=500 " + "".join("| " + one.format(i) for i in range(6))):
            self.assertEqual((growth["trend"], mib(growth["leak"], "per_step")), ("leak", [552]))

    def test_two_whole_steps_show_no_leak_and_rule_none_out(self) -> None:
        script = "w=100 " + "".join(f"| a=100 k{i}=50 -a b=300 -b " for i in range(2)) + "| a=100"
        found = self.script(script)
        self.assertEqual((found["growth"]["trend"], found["growth"]["leak"]), ("unknown", None))

    def test_an_uneven_climb_is_not_called_steady(self) -> None:
        found = self.script("".join("| t=100 -t " + (f"k{i}=90 " if i % 4 == 3 else "") for i in range(10)))
        self.assertNotIn("nothing leaks", found["verdict"])


@needs_corpus
@needs_recordings
class RealTest(ExplainTest):
    def test_no_recording_leaks_and_each_is_full_below_its_live_peak(self) -> None:
        patterns = ("*snapshots/*", "requests/*", "profiler/*", "other/*")
        paths = [*itertools.chain.from_iterable(map(CORPUS.glob, patterns)), *RECORDINGS.glob("*.gz")]
        opened = 0
        for path in sorted([*paths, RECORDINGS / "llama-8b-fsdp-oom"]):
            if self.mapsim("explain", path, status=None).returncode != 0:
                continue
            opened += 1
            with self.subTest(path.name):
                found = self.explain(path)
                self.assertIsNone(found["growth"]["leak"])
                peak = max(found["peak_requested"], found["requested"] + (found["failed_size"] or 0))
                for share in (0.5, 0.9, 0.999):
                    self.assertEqual(self.explain(path, "--capacity", int(peak * share))["state"], "full", share)
        self.assertGreaterEqual(opened, 45)
