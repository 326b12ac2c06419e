"""A first step promises no fit, and the estimate of later steps is what a longer run of the same job needs."""

from tests.analysis.advise.cases import AdviceTest
from tests.support.harness import CORPUS, GIB, MIB, needs_corpus

MODEL = "gen:transformer,layers:24,width:2048,batch:2,precision:mixed,optimizer:fused"
SMALL = "gen:transformer,layers:2,width:512,sequence:256,vocabulary:8000,batch:8"


class FirstStepTest(AdviceTest):
    def test_no_fit_is_promised_in_any_format(self) -> None:
        later = self.json("info", f"{MODEL},steps:3")["peak_requested"]
        self.assertGreater(later, 26 * GIB)
        for extension in ("", "pickle", "json", "csv"):
            with self.subTest(extension):
                trace = self.folder / f"first.{extension}" if extension else f"{MODEL},steps:1"
                if extension:
                    self.mapsim("convert", f"{MODEL},steps:1", trace)
                found = self.json("explain", trace, "--capacity", "23.5GiB")
                self.assertAlmostEqual(found["evidence"]["later_peak_live"] / later, 1, delta=0.002)
                self.assertRegex(found["verdict"], "^The first step did not run out, but the next one probably will")
        advice = self.advise(f"{MODEL},steps:1", "--capacity", "23.5GiB")
        self.assertEqual((advice["outcome"], advice["lower_bound_only"], advice["card"]), ("may_fit", True, None))
        self.assertRegex(advice["verdict"], "^The job will probably not fit in 23.5 GiB")
        self.assertAlmostEqual(advice["estimate"]["capacity"] / later, 1, delta=0.015)
        self.assertGreater(advice["card_at_least"]["usable"], later)

    def test_the_estimate_is_what_three_steps_hold(self) -> None:
        for more in ("optimizer:foreach", "optimizer:loop,recompute:True", "optimizer:fused,zero:3", "precision:bf16"):
            with self.subTest(more):
                first, whole = (self.json("explain", f"{SMALL},{more},steps:{steps}") for steps in (1, 3))
                self.assertEqual(first["evidence"]["later_peak_live"], whole["peak_requested"])
                self.assertFalse(whole["evidence"]["first_step_only"])

    def test_a_second_step_is_enough_with_or_without_marks(self) -> None:
        two = f"{SMALL},optimizer:fused,steps:2"
        self.mapsim("convert", two, self.folder / "two.pickle")
        for trace in (two, self.folder / "two.pickle"):
            self.assertEqual(self.advise(trace, "--capacity", "8GiB")["outcome"], "fits")
        self.assertEqual(self.advise(two, "--capacity", "8GiB", "--steps", "1")["outcome"], "fits")
        self.assertEqual(self.advise(two, "--capacity", "8GiB", "--steps", "0")["outcome"], "may_fit")

    def test_gradients_that_are_kept_are_freed_before_the_next_pass(self) -> None:
        step = "t=5 -t a=500 g0=40 g1=60 -a m0=40 v0=40 m1=60 v1=60"
        advice = self.advise(self.trace(f"w0=40 w1=60 {step}"))
        self.assertEqual((advice["peak_live"], advice["estimate"]["peak_live"]), (700 * MIB, 900 * MIB))

    def test_a_fit_that_hangs_on_when_gradients_are_freed_is_not_called_likely(self) -> None:
        trace = self.trace("w0=40 w1=60 t=5 -t a=500 -a g0=40 g1=60 m0=40 v0=40 m1=60 v1=60")
        tight = self.advise(trace, "--capacity", "850MiB", "--allocator", "cuda-malloc")
        self.assertRegex(tight["verdict"], "(?s)steps may not.*or up to 900 MiB")
        self.assertIn("later steps probably will", self.advise(trace, "--capacity", "2GiB")["verdict"])

    def test_sizes_alone_tell_in_other_shapes_of_job(self) -> None:
        sizes = range(10, 20)
        model = " ".join(f"w{size}={size}" for size in sizes) + " t=5 -t "
        backward = "a=900 " + " ".join(f"g{size}={size}" for size in sizes) + " -a "
        state = " ".join(f"m{size}={size} v{size}={size}" for size in sizes)
        frozen = " ".join(f"f{size}={size}" for size in range(21, 31))
        teardown = " ".join(f"-{kind}{size}" for kind in "gmvw" for size in sizes)
        for script in (
            model + backward + state,
            f"{frozen} {model}{backward}{state}",
            f"{model}{backward}{state} {teardown}",
        ):
            found = self.json("explain", self.trace(script))
            self.assertEqual(found["evidence"]["later_peak_live"], found["peak_requested"] + 2 * sum(sizes) * MIB)

    def test_when_no_setting_helps_the_best_is_named(self) -> None:
        first = f"{SMALL},steps:1"
        advice = self.advise(first, "--capacity", "200MiB")
        self.assertEqual(advice["advised"]["min_capacity"], advice["torch_min_capacity"])

    def test_the_largest_batch_from_first_steps_is_only_an_upper_bound(self) -> None:
        jobs = [SMALL.replace("batch:8", f"batch:{batch},steps:1") for batch in (4, 8)]
        self.assertTrue(self.advise(*jobs, "--batch", "4,8", "--capacity", "3GiB")["batches"]["upper_bound_only"])

    @needs_corpus
    def test_real_recordings(self) -> None:
        """Only one makes its optimiser's state and then stops. Others have a whole step, or are one forward pass."""
        paths = [path for kind in ("snapshots", "requests", "profiler") for path in sorted((CORPUS / kind).iterdir())]
        first = [path.name for path in paths if self.json("explain", path)["evidence"]["first_step_only"]]
        self.assertEqual(first, ["transformer-58gib-step.pickle.gz"])
