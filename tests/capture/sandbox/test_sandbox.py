"""A job in the sandbox changes no real file and leaves no process, behind either shield, with and without root."""

import os
import pty
import shutil
import signal
import subprocess
import time
import unittest
from collections import defaultdict
from pathlib import Path
from typing import Any

from tests.support.harness import BUILD, CommandTest, default_signals

DRIVER = (BUILD / "tests/sandbox_driver").resolve()
USER = 54321  # An ordinary user, who needs no account.
TEAM = 4242  # A further group of that user.
IS_ROOT = os.geteuid() == 0
PYTHON = shutil.which("python3", path="/usr/bin:/bin")
# Each process writes its id into the file $1. The last line tells that all have started.
STUBBORN = """
stay='trap "" INT TERM HUP QUIT; echo $$ >> "$0"; exec sleep 60'
setsid sh -c "$stay" "$1" &
(sh -c "sh -c '$(echo "$stay" | sed s/exec//)' \\"\\$0\\" & wait" "$1" &)
until [ "$(wc -l < "$1")" = 2 ]; do sleep 0.01; done
trap "" INT TERM HUP QUIT; echo $$ >> "$1"; echo started
"""


def contents(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


class Cases:
    """The loader does not look into this class, so only the subclasses at the end of the file run."""

    class Either(CommandTest):
        shield: tuple[str, ...] = ()
        as_user = False

        def setUp(self) -> None:
            super().setUp()
            if self.as_user and not (IS_ROOT and shutil.which("setpriv")):
                self.skipTest("changing the user needs root and setpriv")
            if self.as_user and b"loading shared" in self.as_the_user(DRIVER).stderr:
                self.skipTest("the driver's libraries are only root's to read")
            self.folder = self.folder.resolve()
            self.work, self.home, self.kept = (self.folder / name for name in ("my work, a:b", "home", "kept"))
            self.other, self.scratch = self.folder / "other", self.folder / "scratch, a:b"
            for folder in (self.work / "old", self.home, self.kept, self.other):
                folder.mkdir(parents=True)
            for file in (self.work / "model.pt", self.work / "old/a", self.work / "old/b", self.other / "data"):
                file.write_text("real\n")
            (self.work / "link").symlink_to(self.other)
            self.variables = {"PATH": "/usr/bin:/bin", "HOME": str(self.home), "OTHER": str(self.other)}
            self.mounts = ""
            self.hand_over()
            facts = self.job("true")
            if "error" in facts or ("allows no overlay" in str(facts["note"])) != bool(self.shield):
                self.assertTrue(self.system_lacks_shield(), facts)
                self.skipTest("this system does not allow the shield")

        def system_lacks_shield(self) -> bool:
            if self.shield:
                return "no Landlock" in str(self.job("true")["error"])
            layers = f"lowerdir={self.other}:{self.home}"
            return (
                self.as_the_user("unshare", "-Urm", "mount", "-t", "overlay", "-o", layers, "x", self.kept).returncode
                != 0
            )

        def as_the_user(self, *words: str | Path) -> "subprocess.CompletedProcess[bytes]":
            return subprocess.run([*self.user(), *words], capture_output=True, check=False)

        def hand_over(self) -> None:
            for path in [self.folder, *self.folder.rglob("*")] if self.as_user else []:
                os.lchown(path, USER, USER)

        def user(self) -> list[str]:
            return ["setpriv", f"--reuid={USER}", f"--regid={USER}", f"--groups={TEAM}"] if self.as_user else []

        def start(self, command: list[str], *options: object, **how: Any) -> "subprocess.Popen[str]":
            words = [DRIVER, self.folder / "report", self.scratch, *self.shield, *options, "--", *command]
            mounts = ["unshare", "-m", "sh", "-ec", f'{self.mounts}\n"$@"\neval "${{AFTER:-}}"', "-"]
            how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
            words = [*(mounts if self.mounts else []), *self.user(), *words]
            return subprocess.Popen(list(map(str, words)), cwd=self.work, env=self.variables, text=True, **how)

        def finish(self, process: "subprocess.Popen[str]") -> dict[str, list[str]]:
            self.out, self.err = process.communicate(timeout=60)
            self.assertEqual(process.returncode, 0, self.err)
            self.assertFalse(self.scratch.exists())
            facts = defaultdict(list)
            for line in (self.folder / "report").read_text().splitlines():
                kind, _, text = line.partition(" ")
                facts[kind].append(text.removeprefix(f"{self.work}/"))
            return facts

        def job(self, script: str, *options: object, **how: Any) -> dict[str, list[str]]:
            return self.finish(self.start(["sh", "-ec", script], *options, **how))

        def harmless(self, script: str, *options: object) -> dict[str, list[str]]:
            """The job succeeds, and the real files are as before."""
            before = contents(self.work), contents(self.other)
            facts = self.job(script, *options)
            self.assertEqual((facts["status"], facts["error"]), (["0"], []), self.err)
            self.assertEqual((contents(self.work), contents(self.other)), before)
            return facts

        def test_the_job_sees_its_own_changes(self) -> None:
            facts = self.harmless(
                "echo garbage > model.pt; mkdir -p run/1; echo new > run/1/t; mv run/1/t run/u; mv old/a old/c;"
                "cp /bin/true run; run/true; cat model.pt run/u old/c ../other/data; ls old"
            )
            self.assertEqual(self.out.split(), ["garbage", "new", "real", "real", "b", "c"])
            self.assertEqual((facts["written"], facts["deleted"]), (["model.pt", "old/c", "run"], ["old/a"]))

        def test_a_deleted_folder_is_one_entry(self) -> None:
            self.assertEqual(self.harmless("rm -r old")["deleted"], ["old"])
            facts = self.harmless("mv old older; cat older/a")
            self.assertEqual((facts["written"], facts["deleted"]), (["older"], ["old"]))
            facts = self.harmless("rm -r old; mkdir old; echo > old/a")
            self.assertEqual((facts["written"], facts["deleted"]), (["old/a"], ["old/b"]))

        def test_no_path_leads_to_a_real_file(self) -> None:
            (self.work / "large.pt").write_bytes(bytes(2 << 20))
            self.hand_over()
            self.variables["WORK"] = str(self.work)
            self.harmless(
                'set +e; for f in link/data "$OTHER/data" "$WORK/model.pt" ../other/data large.pt; do\n'
                'echo x >> "$f"; echo x > "$f"; truncate -s 0 "$f"; ln "$f" hard; echo x > hard; rm -f hard "$f"\n'
                'done; mkdir link/new; mv "$OTHER" "$OTHER.2"; true'
            )

        def test_temporary_files_work_and_are_not_listed(self) -> None:
            facts = self.harmless(
                "mktemp; mktemp -p /dev/shm; mkdir __pycache__; echo > /dev/null; head -c1 /dev/urandom > /dev/null"
            )
            self.assertEqual(facts["written"], [])
            first, second = map(Path, self.out.split("\n")[:2])
            self.assertFalse(first.exists())
            self.assertEqual(second.exists(), bool(self.shield))
            second.unlink(missing_ok=True)

        @unittest.skipUnless(PYTHON, "no python3 that every user can run")
        def test_python_workers_and_truncation(self) -> None:
            (self.work / "train.py").write_text(
                "import contextlib, multiprocessing, os, pathlib\n"
                "assert open('/proc/self/stat').read().split()[0] == str(os.getpid())\n"
                "with contextlib.suppress(PermissionError): os.truncate('link/data', 0)\n"
                "with multiprocessing.get_context('fork').Pool(2) as pool: print(pool.map(abs, [-1]), os.getuid())\n"
                "(pathlib.Path(__file__).resolve().parent / 'out').mkdir()\n"
            )
            self.hand_over()
            self.assertIn("out", self.harmless("python3 train.py")["written"])
            self.assertEqual(self.out, f"[1] {USER if self.as_user else os.getuid()}\n")

        def test_downloads_and_writable_folders_are_real(self) -> None:
            real = ["huggingface/hub/a", "huggingface/datasets/downloads/a", "torch/hub/a", "kagglehub/a"]
            self.harmless(
                f"echo > ../kept/a; cd ~/.cache; touch {' '.join(real)};"
                'touch "${HF_DATASETS_CACHE:-huggingface/datasets}/mapped"',
                self.kept,
            )
            files = {path for path in self.home.rglob("*") if path.is_file()}
            self.assertEqual(files, {self.home / ".cache" / name for name in real})
            self.assertTrue((self.kept / "a").exists())

        def test_a_cache_variable_does_not_open_the_working_folder(self) -> None:
            (self.work / "modules").mkdir()
            self.hand_over()
            self.variables |= {"HF_HOME": ".", "KAGGLEHUB_CACHE": str(self.folder), "TIKTOKEN_CACHE_DIR": "~"}
            facts = self.harmless("echo x > model.pt; echo x > modules/a; touch ~/a || true")
            self.assertFalse((self.home / "a").exists())
            self.assertEqual(sum("are not kept" in note for note in facts["note"]), 3)

        def test_allowed_writes_are_real_but_trackers_stay_off(self) -> None:
            self.variables |= {"WANDB_MODE": "online", "MLFLOW_RUN_ID": "1", "REMOVED": "1"}
            self.job("echo $WANDB_MODE $MLFLOW_RUN_ID $REMOVED $ADDED > model.pt", "allow-writes", "settings")
            self.assertEqual((self.work / "model.pt").read_text(), "disabled yes\n")

        def test_output(self) -> None:
            for option, expected in (
                ("twice", ("a\na\n", "b\nb\n")),
                ("to-stderr", ("", "a\nb\n")),
                ("discard", ("", "")),
            ):
                self.job("echo a; echo b >&2", option)
                self.assertEqual((self.out, self.err), expected)
            with (self.kept / "log").open("a") as log, (self.other / "data").open() as data:
                self.hand_over()
                self.job("cat; echo again >> /dev/stdout", stdin=data, stdout=log)
            self.assertEqual((self.kept / "log").read_text(), "real\nagain\n")

        def test_endings(self) -> None:
            self.assertEqual(self.job("mkdir -p a/b; chmod 0 a; exit 3")["status"], ["3"])
            self.assertEqual(self.job("kill -9 $$")["status"], ["137"])
            self.assertIn("cannot run", self.finish(self.start(["./absent"]))["error"][0])

        def test_without_any_shield_the_job_does_not_run(self) -> None:
            (error,) = self.job("echo ran", "no-namespaces", "no-landlock")["error"]
            self.assertRegex(error, "user namespace.*Landlock.*--allow-writes")
            self.assertEqual(self.out, "")

        def stubborn(self, last: str, **how: Any) -> "subprocess.Popen[str]":
            (self.kept / "ids").write_text("")
            self.hand_over()
            process = self.start(["sh", "-c", STUBBORN + last, "-", str(self.kept / "ids")], self.kept, **how)
            assert process.stdout
            self.assertEqual(process.stdout.readline(), "started\n")
            return process

        def survivors(self) -> list[str]:
            ids = (self.kept / "ids").read_text().split()
            self.assertEqual(len(ids), 3)
            return [number for number in ids if Path("/proc", number).exists()]

        def test_nothing_outlives_the_first_process(self) -> None:
            self.assertEqual(self.finish(self.stubborn("exit 4"))["status"], ["4"])
            self.assertEqual(self.survivors(), [])

        def test_a_signal_to_mapsim_reaches_the_job(self) -> None:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
                script = f"trap 'exit 7' {number:d}; echo; while :; do sleep 0.01; done"
                process = self.start(["sh", "-c", script], preexec_fn=default_signals)
                assert process.stdout
                process.stdout.readline()
                process.send_signal(number)
                facts = self.finish(process)
                self.assertEqual((facts["status"], facts["interruption"]), (["7"], [f"{number:d}"]))

        def test_nothing_outlives_ctrl_c(self) -> None:
            keyboard, terminal = pty.openpty()
            self.addCleanup(os.close, keyboard)
            self.addCleanup(os.close, terminal)

            def take_terminal() -> None:
                default_signals()
                os.close(os.open(os.ttyname(terminal), os.O_RDWR))

            process = self.stubborn(
                "read word < /dev/tty; echo $word; sleep 60", start_new_session=True, preexec_fn=take_terminal
            )
            os.write(keyboard, b"typed\n")
            assert process.stdout
            self.assertEqual(process.stdout.readline(), "typed\n")
            os.write(keyboard, b"\x03")
            self.assertEqual(self.finish(process)["interruption"], ["2"])
            self.assertEqual(self.survivors(), [])

        def test_nothing_outlives_a_killed_mapsim(self) -> None:
            for kill in (os.kill, os.killpg):
                process = self.stubborn("sleep 60", start_new_session=True)
                kill(process.pid, signal.SIGKILL)
                start = time.monotonic()
                process.communicate(timeout=30)
                self.assertEqual(self.survivors(), [])
                self.assertLess(time.monotonic() - start, 10)
                self.scratch = self.folder / "second scratch"

    class Overlay(Either):
        def mount(self, script: str, after: str = "") -> None:
            """Both scripts run in a namespace around the driver."""
            if not IS_ROOT or subprocess.run(["unshare", "-m", "true"], check=False).returncode != 0:
                self.skipTest("mounting needs root")
            self.hand_over()
            self.mounts, self.variables["AFTER"] = script, after

        def test_writes_elsewhere_are_redirected(self) -> None:
            facts = self.harmless("echo x > link/data; cat $OTHER/data")
            self.assertEqual((self.out, facts["written"]), ("x\n", [str(self.other / "data")]))

        def test_mounts_below_the_working_folder(self) -> None:
            for name in ("disk 1", "fixed", "old/private/disk"):
                (self.work / name).mkdir(parents=True)
            self.mount(
                'mount -t tmpfs -o mode=777 none "disk 1"; echo real > "disk 1/a"; chown --reference . "disk 1/a"\n'
                "mount -t tmpfs -o ro none fixed; mount --bind $OTHER/data old/b\n"
                "mount -t tmpfs none old/private/disk; chown 0 old/private; chmod 700 old/private",
                after="ls disk*; cat disk*/a",
            )
            facts = self.harmless(
                'echo x > "disk 1/a"; touch "disk 1/b" new old/new; echo x > model.pt;'
                "if touch fixed/a || echo x > old/b; then exit 1; fi"
            )
            self.assertEqual(self.out, "a\nreal\n")
            self.assertEqual(facts["written"], ["disk 1/a", "disk 1/b", "model.pt", "new", "old/new"])
            self.assertIn("old/b", facts["note"][0])

        def test_files_in_shared_memory_are_protected(self) -> None:
            self.mount(
                "mount -t tmpfs none /dev/shm; cp -p model.pt /dev/shm",
                after="cat /dev/shm/*",
            )
            self.assertEqual(self.harmless("echo x >> /dev/shm/model.pt")["written"], ["/dev/shm/model.pt"])
            self.assertEqual(self.out, "real\n")

        def test_scratch_on_an_overlay(self) -> None:
            for name in ("lower", "upper", "work", "both"):
                (self.kept / name).mkdir()
            self.scratch = self.kept / "both/scratch"
            self.mount("(cd ../kept; mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none both)")
            facts = self.harmless("echo x > model.pt")
            self.assertEqual(facts["written"], ["model.pt"])
            self.assertIn("held in memory", facts["note"][0])

        @unittest.skipUnless(IS_ROOT, "giving files away needs root")
        def test_folders_of_a_team(self) -> None:
            for folder in (self.folder, self.work, self.work / "old"):
                os.chown(folder, 4321, TEAM)
                folder.chmod(0o2770)
            self.assertEqual(self.harmless("touch new old/new")["written"], ["new", "old/new"])

    class Landlock(Either):
        shield: tuple[str, ...] = ("no-namespaces",)

        def test_writes_elsewhere_are_refused(self) -> None:
            self.assertEqual(self.job("touch link/new")["status"], ["1"])
            self.assertIn("Permission denied", self.err)

        def test_a_namespace_in_which_mounting_is_refused(self) -> None:
            self.shield = ("no-mounts",)
            facts = self.harmless("echo x > model.pt")
            self.assertIn("refused rather than redirected", facts["note"][0])


class OverlayTest(Cases.Overlay):
    pass


class UnprivilegedOverlayTest(Cases.Overlay):
    as_user = True


class LandlockTest(Cases.Landlock):
    pass


class UnprivilegedLandlockTest(Cases.Landlock):
    as_user = True
