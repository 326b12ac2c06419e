"""The Python package, installed with pip outside the checkout: from a git URL, and from the wheel that this builds."""

import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

from tests.capture.dry_run.harness import JOBS, PYTHON
from tests.capture.harness import JOB
from tests.support.harness import BUILD, MIB, ROOT, CommandTest
from tests.support.snapshots import entry, segment, snapshot

NOBODY = 65534
OF_EVERY_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so")
SCRIPT = """
import mapsim, pickle
trace = mapsim.load(pickle.load(open("a.pickle", "rb")))
print(mapsim.replay(trace)["peak_reserved"], mapsim.timeline(trace)["reserved"].max(), mapsim.__file__)
"""


def setting(name: str) -> str:
    """Of this build."""
    return "".join(re.findall(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))


class WheelTest(CommandTest):
    def run_there(self, *words: object, **options: Any) -> str:
        command = list(map(str, words))
        usual: dict[str, Any] = {"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        done = subprocess.run(command, text=True, check=False, **usual | options)
        self.assertEqual(done.returncode, 0, f"{done.stdout[-8000:]}{done.stderr}")
        return str(done.stdout)

    def commit_the_tree(self) -> str:
        """As it is now, into a repository of its own. Returns the URL."""
        copy = self.folder / "repository"
        for name in self.run_there("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
            if (ROOT / name).is_file():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, copy / name)
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        for words in (["init"], ["add", "--all"], ["commit", "-m", "All"]):
            self.run_there(*git, *words, cwd=copy)
        return f"git+{copy.as_uri()}@{self.run_there('git', 'rev-parse', 'HEAD', cwd=copy).strip()}"

    def install(self, name: str, python: str, requirement: object) -> str:
        """With this build's flags, and its sources at the same relative paths, so that ccache has most objects."""
        defines = [f"-D{option}={setting(option)}" for option in ("MAPSIM_WERROR", "MAPSIM_UNITY")]
        reuse = {
            "TMPDIR": str(self.folder),
            "CCACHE_BASEDIR": str(self.folder.resolve()),
            "CMAKE_ARGS": " ".join(defines),
            "CXX": setting("CMAKE_CXX_COMPILER"),
            "SKBUILD_BUILD_DIR": "build",
            **({"CMAKE_CXX_COMPILER_LAUNCHER": "ccache"} if shutil.which("ccache") else {}),
        }
        environment = {key: value for key, value in os.environ.items() if key != "PIP_NO_CACHE_DIR"} | reuse
        self.run_there(python, "-m", "venv", "--without-pip", name)
        with_pip = setting("Python_EXECUTABLE") or sys.executable
        pip = [with_pip, "-m", "pip", "--python", f"{name}/bin/python", "--cache-dir", self.folder / "cache"]
        return self.run_there(
            *pip, "install", "-v", "--no-compile", requirement, env=environment, stderr=subprocess.STDOUT
        )

    def works(self, name: str, **user: Any) -> None:
        prefix = self.folder / name
        bare: dict[str, Any] = {"env": {"PATH": f"{prefix}/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}, **user}
        replayed = json.loads(self.run_there("mapsim", "replay", "a.pickle", "--json", **bare))
        self.assertEqual(replayed["peak_reserved"], 30 * MIB)
        said = self.run_there("python", "-c", SCRIPT, **bare)
        self.assertRegex(said, rf"^{30 * MIB} {30 * MIB} {re.escape(str(prefix))}/lib")

        [package] = prefix.glob("lib/*/site-packages/mapsim")
        self.assertTrue((package / "py.typed").exists() and (package / "_core.pyi").exists())
        for binary in (package / "bin/mapsim", *package.rglob("*.so")):
            for library, path in re.findall(r"(\S+) => (\S+)", self.run_there("ldd", binary)):
                self.assertTrue(OF_EVERY_SYSTEM.match(library) or Path(path).is_relative_to(prefix), (binary, path))

        if JOB.exists():
            self.run_there(prefix / "bin/mapsim", "capture", "-o", "installed.mtrace", "--", JOB, "allocations")
            self.mapsim("capture", "-o", self.folder / "built.mtrace", "--", JOB, "allocations")
            ours, expected = (self.csv_rows(self.folder / f"{run}.mtrace") for run in ("installed", "built"))
            self.assertGreater(len(ours), 10)
            self.assertEqual(ours, expected)

    @unittest.skipUnless(os.environ.get("MAPSIM_TEST_WHEEL"), "MAPSIM_TEST_WHEEL is not set: no build with pip")
    def test_a_git_url_and_a_wheel(self) -> None:
        history = [entry("segment_alloc", 0, 30 * MIB), entry("alloc", 0, 30 * MIB)]
        self.write("a.pickle", snapshot([segment(0, 30 * MIB)], history))
        log = self.install("from-git", sys.executable, self.commit_the_tree())
        self.assertRegex(log, r"CUDA headers: (\S+/site-packages/nvidia/\S+\s+){3}")
        shutil.rmtree(self.folder / "repository")
        self.works("from-git")
        if PYTHON:
            words = [self.folder / "from-git/bin/mapsim", "dry-run", "--json", "--", PYTHON, JOBS / "plain.py", "mlp"]
            self.assertEqual(json.loads(self.run_there(*words))["purposes"]["parameters"], 32 * MIB)

        [wheel] = (self.folder / "cache").rglob("mapsim-*.whl")  # pip keeps what it has built from a commit.
        self.assertRegex(wheel.name, "-abi3-manylinux")
        if os.geteuid() == 0 and Path("/usr/bin/python3").exists():
            self.folder.chmod(0o755)
            self.install("from-wheel", "/usr/bin/python3", wheel)
            self.works("from-wheel", user=NOBODY, group=NOBODY, extra_groups=[])
        else:
            self.install("from-wheel", sys.executable, wheel)
            self.works("from-wheel")

    def test_one_message_names_all_that_is_missing(self) -> None:
        hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "simdjson")]
        words = ["cmake", "-S", str(ROOT), "-B", str(self.folder), *hidden]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("sudo apt install libfmt-dev libsimdjson-dev\n", done.stderr)
        self.assertIn("conda env create", done.stderr)
