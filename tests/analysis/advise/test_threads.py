"""The search gives one answer on any number of threads. `./dev threads` runs this under ThreadSanitizer."""

from tests.support.harness import CommandTest


class ThreadsTest(CommandTest):
    def test_settings_ranks_and_batches(self) -> None:
        (job := self.folder / "job").mkdir()
        for rank in (1, 2):
            self.mapsim("generate", f"random,allocations:60,live:20,seed:{rank}", "-o", job / f"rank{rank}.csv")
        batches = [f"gen:transformer,layers:1,width:64,vocabulary:999,steps:1,batch:{batch}" for batch in (2, 4)]
        for words in ([str(job), "--tune=slab", "--budget=9"], [*batches, "--batch", "2,4", "--capacity", "1GiB"]):
            self.assertEqual(self.json("advise", *words, "--jobs", 4), self.json("advise", *words, "--jobs", 1))

    def test_searches_that_pause(self) -> None:
        many, one = (self.mapsim("advise", "gen:random,allocations:60,live:20", "--jobs", jobs) for jobs in (4, 1))
        self.assertEqual(many.stdout, one.stdout)
