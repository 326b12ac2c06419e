"""The adapters with the real PyTorch, CuPy and RMM, as far as those run on the stand-in driver."""

import json
import os
import re
import unittest
from pathlib import Path

from tests.capture.live.harness import SUPPORT, LiveTest, needs_plain_library, needs_toolkit
from tests.support.harness import BUILD, MIB, ROOT

REAL = Path(__file__).parent / "real"
TORCH, POOLS = (os.environ.get(f"MAPSIM_{name}_PYTHON", "") for name in ("TORCH", "POOLS"))
COMPILER = os.environ.get("CXX", "g++")
needs_pools = unittest.skipUnless(POOLS, "MAPSIM_POOLS_PYTHON is not set: no real RMM or CuPy")


@needs_toolkit
@needs_plain_library
class AdapterTest(LiveTest):
    def packages(self, python: str) -> Path:
        return Path(self.execute(python, "-c", "import sysconfig; print(sysconfig.get_path('platlib'))").stdout.strip())

    @unittest.skipUnless(TORCH, "MAPSIM_TORCH_PYTHON is not set: no real PyTorch")
    def test_pytorch_trains_to_the_same_weights_and_gets_its_own_error(self) -> None:
        torch, plug = self.packages(TORCH) / "torch", self.folder / "plug.so"
        flags = ("-std=c++20", "-shared", "-fPIC", f"-isystem{torch}/include", f"-L{torch}/lib", "-lc10")
        conda = f"-idirafter{Path(TORCH).parents[1]}/include"
        self.execute(COMPILER, REAL / "cpu_allocator.cpp", "-o", plug, conda, *flags)
        done = self.live("remap", TORCH, REAL / "torch_job.py", plug, ROOT / "examples/gpu/train.py")
        own, ours, peak, emptied, full, graph, pool, benchmark = done.stdout.splitlines()
        for key in ("loss", "weights"):
            self.assertEqual(json.loads(ours)[key], json.loads(own)[key])
        self.assertEqual((peak, emptied, benchmark), ("100 0", "True True", "False"))
        self.assertRegex(full, "^OutOfMemoryError: CUDA out of memory. Tried to allocate 400 MiB .* of 256 MiB")
        self.assertRegex(graph + pool, "RuntimeError: .* CUDA graphs.*RuntimeError: .* MemPool")
        self.assertEqual(done.stderr.count("cudnn.benchmark stays off"), 1)
        [row] = self.peaks()
        self.assertGreater(row["allocations"], 300)
        self.assertEqual(row["ooms"], 1)

    @needs_pools
    def test_cupy_gets_its_arrays_by_stream_and_its_own_error(self) -> None:
        done = self.live("torch", POOLS, "-W", "ignore", REAL / "cupy_job.py", CUPY_GPU_MEMORY_LIMIT=100 * MIB)
        used, collected, full, emptied, reused, graph, shared, left = done.stdout.splitlines()
        self.assertEqual(
            [used, collected, emptied, reused, shared, left], ["30 30", "none 90", "0", "True", "False", "0 [2, 0]"]
        )
        self.assertRegex(full, "^OutOfMemoryError: .* 105,906,176 bytes .* limit set to: 104,857,600")
        self.assertRegex(graph, "^RuntimeError: .* CUDA graph")
        self.assertRegex(done.stderr, r"\Amapsim: process \d+, GPU 0: peak requested 90.0 MiB.*\n\Z")

    @needs_pools
    def test_rmm_takes_the_resource(self) -> None:
        site, job = self.packages(POOLS), self.folder / "job"
        cuda = re.findall(r"MAPSIM_CUDA_INCLUDE:PATH=(/.*)", (BUILD / "CMakeCache.txt").read_text())[0]
        flags = [f"-isystem{site}/librmm/include/rapids", f"-isystem{cuda}", f"-I{BUILD}/include"]
        flags += [f"-isystem{site}/{package}/include" for package in ("librmm", "rapids_logger")]
        libraries = {
            site / "librmm/lib64": "rmm",
            site / "rapids_logger/lib64": "rapids_logger",
            SUPPORT: "mapsim_live",
        }
        flags.append("-Wl,--no-as-needed")  # RMM 26.10 finds its logger only if the job has loaded that.
        for folder, library in libraries.items():
            flags += [f"-L{folder}", f"-Wl,--disable-new-dtags,-rpath,{folder}", f"-l{library}"]
        self.execute(COMPILER, "-std=c++17", REAL / "rmm_job.cpp", "-o", job, *flags)
        self.assertRegex(self.live("remap", job).stdout, "^1\n.*Tried to allocate 2.00 GiB")
        self.assertEqual(self.peaks()[0]["peak_requested"], 1000)
