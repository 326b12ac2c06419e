"""The Python hook: against an installed PyTorch as far as a CPU allows, and against stand-ins for the rest."""

import json
import os
import signal
import subprocess
import sys
import unittest

from tests.capture.harness import FRAMEWORKS, CaptureTest, environment, needs_toolkit
from tests.support.harness import BUILD, MIB, ROOT

TORCH_PYTHON = os.environ.get("MAPSIM_TORCH_PYTHON", "")
REPORT = "import sys; print(sorted(set(sys.modules) - {'_mapsim_hook', 'sitecustomize'}), sys.path)"
REAL_SIGNATURES = """
import inspect, threading, torch
from torch.optim.optimizer import register_optimizer_step_post_hook
[start] = [call for call, _ in torch.cuda._queued_calls if call.__module__.startswith("_mapsim_hook")]
memory = torch.cuda.memory
inspect.signature(memory._record_memory_history_impl).bind("all", context="alloc", stacks="python", max_entries=1)
assert torch.cuda.memory_stats_as_nested_dict(0) == {} and memory._snapshot and torch.cuda.get_allocator_backend
assert not torch.cuda.is_initialized() and threading.active_count() == 1
"""
NAMING_FRAMES = """
import sys, torch
from torch._C._profiler import gather_traceback, symbolize_tracebacks
from _mapsim_hook.torch_hook import WithoutImports
stack, before = gather_traceback(True, False, False), set(sys.modules)
with WithoutImports(torch):
    assert symbolize_tracebacks([stack])[0]
assert set(sys.modules) == before
symbolize_tracebacks([stack])
assert "torch._inductor" in set(sys.modules) - before
"""
POOL_NAMES = """
from _mapsim_hook.torch_pools import PoolNames
def pools(words, segments):
    entries = [{"action": word, "addr": 100, "size": 10} for word in words.split()]
    names.name(entries, segments)
    return [entry.get("pool_id") for entry in entries]
names, private = PoolNames(), {"address": 100, "total_size": 10, "segment_pool_id": (0, 1)}
assert pools("segment_alloc segment_free segment_alloc alloc", [private]) == [None, None, (0, 1), (0, 1)]
assert pools("free_completed segment_free segment_alloc alloc", []) == [(0, 1), (0, 1), None, None]
"""


class StartUpTest(CaptureTest):
    def test_it_imports_nothing_early_and_chains_to_the_existing_sitecustomize(self) -> None:
        self.write("sitecustomize.py", "print('theirs')")
        words = [sys.executable, "-c", f"import sitecustomize; print(sitecustomize.__file__); {REPORT}"]
        bare = subprocess.run(
            words, env=environment(PYTHONPATH=self.folder), capture_output=True, text=True, check=True
        )
        self.assertIn("theirs", bare.stdout)
        self.assertEqual(self.capture(*words, PYTHONPATH=self.folder).stdout, bare.stdout)

    @unittest.skipUnless(TORCH_PYTHON, "MAPSIM_TORCH_PYTHON is not set: no installed PyTorch")
    def test_real_pytorch_on_a_cpu_is_left_as_it_was(self) -> None:
        self.capture(TORCH_PYTHON, "-c", REAL_SIGNATURES)
        train = [TORCH_PYTHON, str(ROOT / "examples/gpu/train.py"), "--device", "cpu", "--steps", "3"]
        bare = subprocess.run(train, env=environment(), capture_output=True, text=True, check=True)
        done = self.capture(*train)
        self.assertEqual(json.loads(done.stdout)["loss"], json.loads(bare.stdout)["loss"])
        self.assertRegex(done.stderr.removeprefix(bare.stderr), r"\Amapsim: warning: nothing was recorded.*\n\Z")

    @unittest.skipUnless(TORCH_PYTHON, "MAPSIM_TORCH_PYTHON is not set: no installed PyTorch")
    def test_a_snapshot_by_the_hook_imports_nothing_that_could_race_with_the_program(self) -> None:
        self.capture(TORCH_PYTHON, "-c", NAMING_FRAMES)


class HistoryTest(CaptureTest):
    def test_a_long_history_has_no_gap_and_takes_bounded_memory(self) -> None:
        steps = 20 if "sanitize" in BUILD.name else 300
        used = json.loads(self.capture(sys.executable, FRAMEWORKS / "training.py", steps).stdout)
        self.assertLess(used["final_mib"], used["early_mib"] + 30)
        info, [found] = self.json("info", self.trace), self.json("validate", self.trace)
        self.assertEqual((found["exact_addresses"], info["events"]), (steps * 6650, steps * (2 * 6650 + 1)))
        self.assertEqual(info["recorded_allocator"], "torch,max_split_size_mb:512,release:2.16")
        self.assertNotIn("stacks", info["lacks"])

    def test_ranks_that_are_terminated_keep_their_traces(self) -> None:
        """Their main threads wait in C, as in a collective, where no Python handler would run."""
        script = "import ctypes, torch\nfor _ in range(9): torch.allocate()\nprint(flush=True)\n"
        script += "ctypes.CDLL(None).system(b'sleep 20')"
        variables = [environment(PYTHONPATH=FRAMEWORKS, RANK=rank) for rank in range(2)]
        words = self.words(sys.executable, "-c", script)
        for rank in [
            subprocess.Popen(words, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for env in variables
        ]:
            with rank:
                assert rank.stdout is not None
                rank.stdout.readline()
                rank.terminate()
                self.assertEqual(rank.wait(15), -signal.SIGTERM)
        self.assertEqual([rank["allocations"] for rank in self.json("info", self.trace)["ranks"]], [9, 9])

    def test_the_programs_own_handler_of_sigterm_still_runs(self) -> None:
        script = "import os, signal, sys, time, torch\ntorch.allocate()\nsignal.signal(15, lambda *_: sys.exit(5))\n"
        self.python(script + "os.kill(os.getpid(), 15)\ntime.sleep(20)", status=5)
        self.assertEqual(self.json("info", self.trace)["allocations"], 1)

    def test_sigterm_always_ends_the_process_that_it_was_sent_to(self) -> None:
        start = "import ctypes, os, torch\ntorch.allocate()\n"
        self.python(start + "os.kill(os.getpid(), 15)", status=-signal.SIGTERM)
        self.assertEqual(self.json("info", self.trace)["allocations"], 1)
        self.python(start + "ctypes.PyDLL(None).system(b'kill $PPID; sleep 5'); os._exit(0)", status=-signal.SIGTERM)
        child = "child = os.fork()\nif not child: time.sleep(20)\nos.kill(child, 15)\n"
        self.python(start + "import time\n" + child + "assert os.wait()[1] == 15\ntime.sleep(0.5)")

    def test_the_programs_own_history_keeps_its_length_and_does_not_stop_the_capture(self) -> None:
        switch = "torch.cuda.memory._record_memory_history"
        script = f"import torch\n{switch}(max_entries=100_000)\ntorch.allocate()\n{switch}(enabled=None)\n"
        self.assertNotIn("gap", self.python(script + "torch.allocate()\nassert torch.state.ring.maxlen == 100_000"))
        self.assertEqual(self.json("info", self.trace)["allocations"], 2)

    def test_a_history_of_pinned_memory_alone_does_not_stop_the_capture(self) -> None:
        switch = "torch.cuda.memory._record_memory_history(record_pinned_host_memory=True, record_cuda=False)"
        self.assertNotIn("gap", self.python(f"import torch\ntorch.allocate()\n{switch}\ntorch.allocate()"))
        self.assertEqual(self.json("info", self.trace)["allocations"], 2)

    def test_requests_that_pytorch_rejects_without_an_entry_are_reported(self) -> None:
        script = "import torch\ntorch.allocate()\nstats = torch._stats(0) | {'num_oom_rejections': 1}\n"
        self.python(script + "torch.cuda.memory_stats_as_nested_dict = lambda _: stats")
        self.assertIn("throw_on_cudamalloc_oom rejected", self.notes())

    def test_a_mem_pool_is_told_from_a_graphs_pool(self) -> None:
        """Each job leaves 20 MiB idle, and then asks for as much in a pool. Only a MemPool empties the cache for it."""
        for use, fits in [
            ("cuda.memory._cuda_endAllocateToPool(0, (0, 1))", True),
            ("CUDAGraph().capture_end()", False),
        ]:
            self.python(f"import torch\ntorch.free(torch.allocate())\ntorch.allocate_in_pool()\ntorch.{use}")
            self.assertEqual(self.json("replay", self.trace, "--capacity", "30MiB")["oom"] is None, fits)

    def test_a_mem_pools_options_are_kept(self) -> None:
        for lends in (True, False):
            script = f"import torch\ntorch.cuda.MemPool(None, {lends})\ntorch.free(torch.allocate_in_pool(0))\n"
            self.python(script + "torch.state.cache.clear()\ntorch.allocate()")
            self.assertEqual(self.json("replay", self.trace, "--capacity", "30MiB")["oom"] is None, lends)

    def test_a_kill_keeps_all_but_the_last_second(self) -> None:
        self.python("import os, time, torch\ntorch.allocate()\ntime.sleep(1)\nos.kill(os.getpid(), 9)", status=-9)
        self.assertEqual(self.json("info", self.trace)["allocations"], 1)
        self.assertIn("last requests are missing", self.notes())

    def test_a_history_that_the_program_erases_is_reported(self) -> None:
        erase = "torch._record_memory_history(None)"  # Behind the hook's back.
        self.assertIn("has a gap", self.python(f"import time, torch\ntorch.allocate()\n{erase}\ntorch.allocate()"))


@needs_toolkit
class TwoLevelsTest(CaptureTest):
    def test_each_byte_counts_once_and_pointers_resolve_to_tensors(self) -> None:
        script = """
import ctypes, time, torch
from torch.optim import optimizer
def pause(): time.sleep(0.002)
first, second = torch.allocate(), torch.allocate(1); pause()
library = torch.driver_malloc(6 << 20); pause()
kernel, words = ctypes.c_void_p(), (ctypes.c_uint64 * 3)(second + 64, library, 0)
arguments = (ctypes.c_void_p * 2)(ctypes.addressof(words), ctypes.addressof(words) + 8)
torch.driver.cuModuleGetFunction(ctypes.byref(kernel), None, b"allreduce")
torch.driver.cuLaunchKernel(kernel, 3, 1, 1, 1, 1, 1, 0, None, arguments, None); pause()
torch.free(first); pause()
optimizer.step()
"""
        self.assertNotIn("warning", self.python(script, flags=("--arguments",), driver=True))
        expected = [
            "device 0",
            f"alloc 0@0 {20 * MIB} device from model0.py",
            f"alloc 1@0 {20 * MIB} device from model1.py",
            f"alloc 2@0 {6 * MIB} device direct",
            f"kernel 0@0 allreduce 3000ns ?1[0+{20 * MIB}] ?2[0+{6 * MIB}]",
            "free 0@0",
            "step 1@any",
        ]
        self.assertEqual(self.lines(), expected)
        self.assertEqual(self.json("replay", self.trace)["peak_reserved"], 46 * MIB)
        self.assertEqual(self.json("validate", self.trace)[0]["predicted_peak_reserved"], 40 * MIB)

    def test_a_job_that_dies_of_out_of_memory_keeps_its_trace(self) -> None:
        script = "import os, torch\ntorch.allocate()\ntorch.driver_malloc(7000 << 20)\n"
        self.python(script + "try:\n  while True: torch.allocate()\nfinally:\n  os._exit(3)", status=3, driver=True)
        [found] = self.json("validate", self.trace)
        self.assertEqual(found["exact_addresses"], (8192 - 300 - 7000) // 20)
        self.assertEqual(self.json("replay", self.trace)["oom"]["size"], 20 * MIB)

    def test_a_helper_that_only_starts_cuda_leaves_no_trace(self) -> None:
        helper = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"
        script = f"import subprocess, sys, torch\nsubprocess.run([sys.executable, '-c', {helper!r}], check=True)\n"
        self.python(script + "torch.allocate()", driver=True)
        self.assertTrue(self.trace.is_file())

    def test_a_segment_keeps_its_pool_after_it_is_released(self) -> None:
        self.capture(sys.executable, "-c", POOL_NAMES)

    def test_cupy_and_rmm_report_their_requests_and_not_their_pools(self) -> None:
        start = "import threading, time, torch, types\ntorch.queued.clear(); torch._start()\n"
        start += "pool = torch.driver_malloc(64 << 20)\n"
        cupy = """import cupy
cupy.tell("malloc", pool, 100)
worker = threading.Thread(target=cupy.tell, args=("free", pool, 100)); worker.start(); worker.join()
"""
        rmm = """import rmm
rmm.mr.set_current_device_resource(types.SimpleNamespace(allocate=lambda *_: pool, deallocate=lambda *_: None))
inner = rmm.resources[0]
rmm.reinitialize(types.SimpleNamespace(allocate=inner.allocate, deallocate=inner.deallocate))
stream = types.SimpleNamespace(__cuda_stream__=lambda: (0, 5))
rmm.resources[0].deallocate(rmm.resources[0].allocate(100, stream), 100, stream)
"""
        for script in (cupy, rmm):
            self.python(start + script, driver=True)
            self.assertEqual(
                [line.split(" from ")[0] for line in self.lines()], ["device 0", "alloc 0@5 100 device", "free 0@5"]
            )
            self.assertEqual(self.json("info", self.trace)["recorded_peak_reserved"], 64 * MIB)
