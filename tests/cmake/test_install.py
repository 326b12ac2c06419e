"""The installed command and library, used from another project."""

import subprocess

from tests.support.harness import BUILD, ROOT, CommandTest


class InstallTest(CommandTest):
    def test_another_project_adds_an_allocator(self) -> None:
        def run(*words: object) -> str:
            done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            return done.stdout

        prefix, project = self.folder / "prefix", self.folder / "project"
        run("cmake", "--install", BUILD, "--prefix", prefix)
        run("cmake", "-S", ROOT / "examples/library", "-B", project, f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", project)
        trace = self.write("a.csv", "op,id,size\nalloc,a,3MiB\nfree,a\nalloc,b,4MiB\nalloc,c,5MiB\n")
        self.assertEqual(run(project / "size_classes", trace), "torch: 20.0 MiB\nsize-classes: 12.0 MiB\n")
        self.assertIn("csv", run(prefix / "bin/mapsim", "info", trace))
