"""Compression, files of the wrong type, careful writing, and the stored file of each format version."""

import gzip
import random

from tests.support.harness import MIB, ROOT, CommandTest
from tests.support.traces import random_trace


class FilesTest(CommandTest):
    def test_each_format_goes_through_gzip_and_zstd_and_damage_is_noticed(self) -> None:
        trace = self.write("a.csv", random_trace(1, 2000, 50))
        expected = self.figures(trace)
        for name in ("b.csv.gz", "b.csv.zst", "b.mtrace.gz", "b.pickle.gz", "b.PKL.zst"):
            with self.subTest(name):
                self.mapsim("convert", trace, self.folder / name)
                packed = (self.folder / name).read_bytes()
                self.assertEqual(self.figures(self.write("no-extension", packed)), expected)
                self.refused(["info", self.write("cut", packed[: len(packed) // 2])], "cut short")
                flipped = bytearray(packed)
                flipped[-3] ^= 1
                self.refused(["info", self.write("flipped", bytes(flipped))], "corrupt")

    def test_files_of_the_wrong_type_are_named(self) -> None:
        cases = {
            b"PK\x03\x04rest": "zip archive",
            b'\n{"layers": []}': "JSON",
            b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR": "a picture",
            b"\x01" + random.Random(1).randbytes(4000): "not a trace",
            b"Dear all,\nthe job failed again.\n": "no header row",
            gzip.compress(b""): "empty",
        }
        for content, message in cases.items():
            self.refused(["info", self.write("thing", content)], "thing: ", message)
        self.refused(["info", self.folder], "folder")
        self.refused(["info", self.folder / "absent"], "absent: cannot open")

    def test_inputs_are_never_overwritten_and_failures_leave_nothing(self) -> None:
        text = "op,id,size\nalloc,a,1\n"
        trace, kept = self.write("a.csv", text), self.write("kept.csv", "mine")
        (self.folder / "link.csv").symlink_to(trace)
        self.refused(["convert", trace, self.folder / "link.csv"], "never overwritten")
        self.refused(["replay", trace, "--log", trace], "never overwritten")
        self.refused(["replay", self.folder / "absent", "--log", kept], "cannot open")
        self.refused(["convert", trace, self.folder / "absent/b.csv"], "cannot write")
        self.refused(["convert", trace, self.folder / "b.xls"], ".csv, .mtrace, .json, .pickle")
        self.assertEqual((trace.read_text(), kept.read_text()), (text, "mine"))
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["a.csv", "kept.csv", "link.csv"])

    def test_version_1_of_mtrace_opens_whole(self) -> None:
        """data/README.md says what the files hold."""
        recorded = ROOT / "tests/traces/data/v1-recorded.mtrace"
        [found] = self.json("validate", recorded)
        self.assertEqual((found["exact_addresses"], found["predicted_peak_reserved"]), (1, 220 * MIB))
        self.assertEqual(found["recorded_oom"], {"event": 4, "size": 80 * MIB})
        self.assertEqual(self.json("info", recorded)["lacks"], ["kernels", "accesses"])
        self.mapsim("convert", ROOT / "tests/traces/data/v1-requests.mtrace", self.folder / "a.csv")
        self.assertEqual((self.folder / "a.csv").read_text(), (ROOT / "tests/traces/data/v1-requests.csv").read_text())
