"""`advise` on needs from public bug reports, on cases worked by hand, and beside a plain search of every capacity."""

import os
import pickle
import subprocess

from tests.analysis.advise.cases import EXPANDABLE, AdviceTest, csv_of, setting
from tests.support import snapshots
from tests.support.harness import MIB
from tests.support.traces import random_trace, with_ties

SEEDS = int(os.environ.get("MAPSIM_SEEDS", "8"))
PINNED = "a=600 -a b=16 c=600"


class UserCaseTest(AdviceTest):
    def test_it_works_out_the_split_size(self) -> None:  # pytorch/pytorch/issues/105806
        advice = self.advise(self.trace(PINNED))
        self.assertEqual((advice["baseline"]["allocator"], advice["baseline"]["min_capacity"]), ("torch", 1200 * MIB))
        self.assertEqual(setting(advice, EXPANDABLE)["min_capacity"], 620 * MIB)
        self.assertEqual(setting(advice, "torch,max_split_size_mb:128")["min_capacity"], 616 * MIB)
        self.assertEqual((advice["torch_min_capacity"], advice["best"]["min_capacity"]), (616 * MIB, 616 * MIB))
        self.assertRegex(advice["torch_conf"], r"^max_split_size_mb:\d+$")
        self.assertEqual((advice["saving"], advice["lower_bound_only"]), (584 * MIB, False))
        self.assertIn(f" PYTORCH_CUDA_ALLOC_CONF={advice['torch_conf']} ", self.text(self.trace(PINNED)))

    def test_it_gives_the_best_without_expandable_segments(self) -> None:  # vllm-project/vllm/pull/41268
        advice = self.advise(self.trace(" ".join(f"t=530 -t w{i}=270" for i in range(3)) + " E"))
        self.assertEqual(advice["baseline"]["min_capacity"], 1590 * MIB)
        self.assertEqual(setting(advice, EXPANDABLE)["min_capacity"], 1080 * MIB)
        self.assertEqual(advice["without_expandable"]["min_capacity"], (530 + 2 * 270) * MIB)
        self.assertIn("max_split_size_mb", advice["without_expandable"]["torch_conf"])

    def test_it_names_both_when_expandable_segments_win(self) -> None:
        trace = self.trace(" ".join(f"a{i}=11" for i in range(20)))  # Each takes 12 alone.
        advice = self.advise(trace)
        self.assertEqual((advice["torch_conf"], advice["torch_min_capacity"]), ("expandable_segments:True", 220 * MIB))
        self.assertEqual(advice["without_expandable"]["min_capacity"], 240 * MIB)
        self.assertIn("Without expandable segments, the best is PyTorch's default", self.text(trace))

    def test_it_shows_the_price_of_a_split_limit(self) -> None:  # mlcommons/algorithmic-efficiency/pull/522
        trace = self.trace("a=600 -a b=500 -b " * 10)
        advice = self.advise(trace, "--capacity", "1024MiB")
        plain, limited = (
            advice["baseline"]["at_capacity"],
            setting(advice, "torch,max_split_size_mb:256")["at_capacity"],
        )
        self.assertEqual((plain["driver_allocs"], plain["driver_frees"]), (1, 0))
        self.assertEqual((limited["driver_allocs"], limited["driver_frees"]), (20, 19))
        self.assertGreater(limited["driver_seconds"], 20 * plain["driver_seconds"])
        self.assertEqual((advice["torch_conf"], advice["outcome"]), ("", "fits"))
        self.assertRegex(self.text(trace, "--capacity", "1024MiB"), r"max_split_size_mb:\d+ 600 MiB 20 \+ 19")

    def test_it_says_to_turn_expandable_segments_off(self) -> None:  # pytorch/pytorch/issues/173049
        words = [self.trace("a=10 b=10 c=10 d=10 -a -c e=20"), "--allocator", EXPANDABLE, "--capacity", "40MiB"]
        advice = self.json("advise", *words)
        self.assertEqual(
            (advice["oom"]["event"], advice["torch_conf"], advice["torch_min_capacity"]), (6, "", 40 * MIB)
        )
        self.assertIn("turns expandable segments off: PYTORCH_CUDA_ALLOC_CONF= ", self.text(*words))

    def test_it_says_when_no_setting_helps(self) -> None:  # pytorch/pytorch/issues/173049
        words = [self.trace("a=512 b=600"), "--capacity", "1024MiB"]
        advice = self.json("advise", *words)
        self.assertEqual((advice["outcome"], advice["peak_live"]), ("no_setting_helps", 1112 * MIB))
        self.assertEqual(advice["shrink_by"], 88 * MIB)
        self.assertRegex(
            self.text(*words), "No setting can help.*best setting wastes.*must shrink by at least 88.0 MiB"
        )
        self.assertNotIn("PYTORCH_CUDA_ALLOC_CONF", self.text(*words))

    def test_it_lets_a_fixed_pool_grow(self) -> None:  # rapidsai/rmm/issues/1969
        trace = self.trace("r=10@1 big=85 -big -r all=100 -all p=40 q=10@1 -p -q " * 2)
        fixed = "rmm-pool,initial_pool_size:100MiB,maximum_pool_size:100MiB"
        advice = self.advise(trace, "--allocator", fixed, "--capacity", "256MiB")
        self.assertEqual((advice["oom"]["event"], advice["baseline"]["min_capacity"]), (11, None))
        self.assertEqual(advice["outcome"], "setting_helps")
        self.assertTrue(advice["advised"]["allocator"].startswith("rmm-pool"))
        self.assertTrue(self.runs(trace, advice["advised"]["allocator"], 256 * MIB))

    def test_it_has_bfc_take_its_memory_up_front(self) -> None:  # jax-ml/jax/issues/788
        words = [self.trace("a=300 b=100 c=600"), "--allocator", "bfc,allow_growth:True", "--capacity", "1024MiB"]
        advice = self.json("advise", *words)
        self.assertEqual((advice["oom"]["event"], advice["advised"]["allocator"]), (2, "bfc"))
        self.assertEqual(advice["advised"]["min_capacity"], 1000 * MIB)
        self.assertNotIn("PYTORCH_CUDA_ALLOC_CONF", self.text(*words))


class SearchTest(AdviceTest):
    def test_it_finds_a_fit_below_capacities_that_fail(self) -> None:
        # In 600 to 628, b finds no room beside a's idle segment, which is freed. Above that it stays, c pins it, and d
        # needs a new one.
        trace = self.trace("a=600 -a b=30@1 -b c=16 d=590")
        baseline = self.advise(trace)["baseline"]
        self.assertEqual((baseline["min_capacity"], baseline["exact"]), (606 * MIB, True))
        self.assertEqual((baseline["fails_at"], baseline["safe_capacity"]), (1188 * MIB, 1190 * MIB))
        advice = self.advise(trace, "--capacity", "1024MiB")
        self.assertIsNone(advice["baseline"]["at_capacity"])
        self.assertTrue(self.runs(trace, advice["advised"]["allocator"], 1024 * MIB))

    def test_a_card_must_hold_the_context_and_is_replayed(self) -> None:
        usable = 16160 - 300
        card = self.advise(self.trace(f"a={usable}"))["card"]
        self.assertEqual(card, {"name": "v100", "memory": 16160 * MIB, "context": 300 * MIB, "usable": usable * MIB})
        self.assertEqual(self.advise(self.trace(f"a={usable + 2}"))["card"]["name"], "l4")
        self.assertIsNone(self.advise(self.trace("a=300000"))["card"])
        advice = self.advise(self.trace("a=9000 -a b=30@1 -b c=16 d=8990"))
        self.assertEqual(advice["baseline"]["min_capacity"], 9006 * MIB)
        self.assertEqual((advice["baseline_card"]["name"], advice["card"]["name"]), ("l4", "t4"))
        self.assertEqual(self.advise(self.trace("a=1"), "--machine", "v100")["capacity"], usable * MIB)

    def test_random_traces_agree_with_trying_every_capacity(self) -> None:
        for seed in range(max(SEEDS // 2, 1)):
            text = random_trace(seed, 120, 8, 1 + seed % 2, 30 * MIB)
            trace = self.write("trace.csv", with_ties(text, seed) if seed % 4 == 3 else text)
            advice = self.advise(trace)
            for name in ("torch", EXPANDABLE, advice["advised"]["allocator"], advice["best"]["allocator"]):
                with self.subTest(seed=seed, allocator=name):
                    need = setting(advice, name)
                    self.assertTrue(self.runs(trace, name, need["min_capacity"]))
                    self.assertLessEqual(advice["best"]["min_capacity"], need["min_capacity"])
            for need in (advice["baseline"], self.advise(trace, "--allocator", EXPANDABLE)["baseline"]):
                capacities = range(advice["peak_live"] // (2 * MIB) * 2 * MIB, need["safe_capacity"] + 1, 2 * MIB)
                failing = [capacity for capacity in capacities if not self.runs(trace, need["allocator"], capacity)]
                self.assertEqual(need["min_capacity"], min(set(capacities) - set(failing)))
                self.assertEqual(need["safe_capacity"], max(failing) + 2 * MIB)
                self.assertLessEqual(advice["torch_min_capacity"], need["min_capacity"])

    def test_a_fit_must_hold_under_both_address_orders(self) -> None:
        # x takes one of two equal segments. Only with rising addresses is that the one that p pins already.
        trace = self.trace("a=100 -a p=20 b=80 c=80 -b -c x=30 y=90")
        for order, fails in (("rising", False), ("falling", True)):
            result = self.json("replay", trace, "--capacity", "190MiB", "--addresses", order)
            self.assertEqual(result["oom"] is not None, fails)
        self.assertEqual(self.advise(trace)["baseline"]["min_capacity"], 270 * MIB)

    def test_every_registered_allocator_is_searched_whatever_the_threads(self) -> None:
        trace = self.write("trace.csv", random_trace(1, 400, 30, 3))
        advice = self.advise(trace, "--jobs", 1, "--try", "best-fit,chunk:4MiB")
        searched = {row["allocator"] for row in advice["settings"]}
        self.assertLess(
            {entry["name"] for entry in self.json("list", "allocators")} | {"best-fit,chunk:4MiB"}, searched
        )
        self.assertEqual(self.advise(trace, "--jobs", 3, "--try", "best-fit,chunk:4MiB"), advice)

    def test_the_line_to_paste_has_stock_keys_only(self) -> None:
        trace = self.trace(" ".join(f"a{i}=11" for i in range(40)) + " -a0")
        now = "torch,tie_break:age,pinned_num_register_threads:8"
        advice = self.advise(trace, "--allocator", now, "--try", "torch,large_segment_size_mb:22,tie_break:age")
        self.assertEqual(advice["torch_conf"], "expandable_segments:True,pinned_num_register_threads:8")
        self.assertIsNone(setting(advice, "torch,large_segment_size_mb:22,tie_break:age")["torch_conf"])

    def test_a_list_of_divisions_is_quoted_for_the_shell(self) -> None:
        # Only when a is rounded up to 96 does b fit into its place, and leave the segment's end to c.
        conf = "roundup_power2_divisions:[32:1,64:2,>:1]"
        trace = self.trace("s=128 -s a=66 k=12 -a b=96 c=20 -c")
        advice = self.advise(trace, "--try", f"torch,{conf}")
        self.assertEqual((advice["torch_conf"], advice["torch_min_capacity"]), (conf, 128 * MIB))
        [line] = (line for line in advice["verdict"].split("\n\n") if line.startswith("PYTORCH"))
        shown = subprocess.check_output(["sh", "-c", f"{line} printenv PYTORCH_CUDA_ALLOC_CONF"], cwd=self.folder)
        self.assertEqual(shown.decode().strip(), conf)

    def test_a_job_that_runs_keeps_its_setting_for_a_small_saving(self) -> None:
        trace = self.trace("w=2000 a=30 -a b=12 c=30 -c")  # b takes a part of a's segment, so c needs another.
        for words in ((), ("--capacity", "4GiB")):
            advice = self.advise(trace, *words)
            self.assertEqual((advice["advised"]["allocator"], advice["saving"]), ("torch", 0))
            self.assertEqual(
                (advice["advised"]["min_capacity"], advice["torch_min_capacity"]), (2060 * MIB, 2042 * MIB)
            )
            self.assertRegex(advice["verdict"], r"(?s)Keep the present setting.*would save 18.0 MiB \(0.9%\)")
        self.assertEqual(self.advise(trace, "--capacity", "2050MiB")["outcome"], "setting_helps")

    def test_the_advised_row_comes_first(self) -> None:
        for more in ((), ("--all",)):
            self.assertRegex(
                self.text(self.trace(PINNED), *more), r"driver time torch,max_split_size_mb:\d+ \(advised\)"
            )

    def test_an_empty_trace_needs_nothing(self) -> None:
        advice = self.advise(self.trace("E"))
        self.assertEqual((advice["torch_conf"], advice["torch_min_capacity"], advice["saving"]), ("", 0, 0))

    def test_bad_input_is_refused(self) -> None:
        trace = self.trace(PINNED)
        self.refused(["advise", trace, "--try", "torch,nonsense:1"], "--try", "nonsense")
        self.refused(["advise", trace, "--jobs", "0"], "--jobs")
        self.refused(["advise", trace, trace], "--batch 8,16")
        self.refused(["advise", self.trace("a=5000000")], "trace.csv", "up to 4.00 TiB")


class ShortTableTest(AdviceTest):
    """Without --all or --json, searches that cannot show are paused. Trying the baseline again pauses none."""

    def assert_same_as_full_search(self, *words: object) -> None:
        self.assertEqual(self.text(*words), self.text(*words, "--try", "torch"), words)

    def test_on_random_traces(self) -> None:
        for seed in range(SEEDS):
            rows = random_trace(seed, events=300, most_live=40, streams=1 + seed % 2, largest=256 << 20)
            trace = self.write("trace.csv", with_ties(rows, seed) if seed % 3 == 0 else rows)
            self.assert_same_as_full_search(trace)
            self.assert_same_as_full_search(trace, "--capacity", self.json("info", trace)["peak_requested"] * 11 // 10)

    def test_on_a_trace_so_long_that_its_start_gives_a_bound(self) -> None:
        self.assert_same_as_full_search("gen:transformer,layers:2,width:1024,steps:1600,min_sequence:512")


class PartialTraceTest(AdviceTest):
    def test_the_rest_of_a_failed_step_comes_from_earlier_ones(self) -> None:
        # The last step's batch is twice as long. It fails at b, and c is still to come.
        steps = [f"| a={size} b={size} c={size} -c -b -a" for size in (100, 100, 100, 200)]
        whole = self.trace("w=400 " + " ".join(steps))
        cut = self.cut(whole, "750MiB")
        advice = self.advise(cut, "--capacity", "900MiB")
        self.assertEqual((advice["lower_bound_only"], advice["torch_min_capacity"]), (True, 800 * MIB))
        self.assertEqual((advice["estimate"]["rest"], advice["estimate"]["capacity"]), (200 * MIB, 1000 * MIB))
        self.assertEqual(self.advise(whole)["torch_min_capacity"], 1000 * MIB)
        self.assertEqual(self.advise(whole, "--steps", "0:3")["torch_min_capacity"], 700 * MIB)
        self.assertEqual((advice["outcome"], advice["card"], advice["card_at_least"]["name"]), ("may_fit", None, "t4"))
        self.assertRegex(self.text(cut, "--capacity", "900MiB"), "only a lower bound.*would still fail")

    def test_layers_and_other_code_are_not_taken_for_the_failed_step(self) -> None:
        layers = " ".join(f"k{i}=20 t=30 u=10 -t m{i}=40 -u" for i in range(12))
        other = "| a=100 -a b=100 -b c=100 -c d=100 -d e=500 -e " * 2 + "| a=300 b=300 c=300 d=300"
        for script in (layers, other):
            advice = self.advise(self.cut(self.trace(script), "650MiB"))
            self.assertEqual((advice["lower_bound_only"], advice["estimate"]), (True, None))

    def test_a_first_step_gives_no_estimate(self) -> None:
        advice = self.advise(self.cut(self.trace(f"| {PINNED} d=100"), "1024MiB"))
        self.assertEqual((advice["outcome"], advice["estimate"]), ("setting_may_help", None))
        self.assertEqual((advice["capacity"], advice["oom"]["size"]), (1024 * MIB, 600 * MIB))

    def test_a_trace_that_stops_with_its_failing_request_promises_nothing(self) -> None:
        self.assertTrue(self.advise(self.trace(PINNED), "--capacity", "1024MiB")["lower_bound_only"])
        advice = self.advise(self.trace(f"{PINNED} -c"), "--capacity", "1024MiB")
        self.assertEqual((advice["lower_bound_only"], advice["outcome"]), (False, "setting_helps"))

    def test_a_snapshot_without_history_is_one_moment(self) -> None:
        path = self.write("moment.pickle", snapshots.snapshot([snapshots.segment(0, 16 * MIB, -584 * MIB)], []))
        self.assertTrue(self.advise(path)["lower_bound_only"])
        self.assertIn("no history", self.text(path))
        self.assertNotIn("PYTORCH_CUDA_ALLOC_CONF", self.text(path))

    def test_fragmentation_from_before_the_history_is_credited_to_no_setting(self) -> None:
        size = 600 * MIB
        history = [snapshots.entry(action, size, size) for action in ("segment_alloc", "alloc")]
        history += snapshots.freed(size, size)
        segments = [snapshots.segment(0, 16 * MIB, -584 * MIB), snapshots.segment(size, -size)]
        path = self.write("late.pickle", pickle.dumps({"segments": segments, "device_traces": [history]}))
        advice = self.advise(path, "--capacity", "1024MiB")
        self.assertEqual((advice["start_decides"], advice["outcome"]), (True, "setting_may_help"))
        self.assertIn("Record from the program's start", self.text(path, "--capacity", "1024MiB"))


class JobTest(AdviceTest):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "job").mkdir()

    def test_one_setting_fits_all_ranks(self) -> None:
        # Rank 0 has most live data and is content as it is. Rank 1 needs a split limit or expandable segments.
        scripts = ["a=700 -a", f"{PINNED} -c", "x=1 -x y=1 -y a=600 -a b=16 c=600 -c"]
        ranks = [self.write(f"job/rank{i}.csv", csv_of(script)) for i, script in enumerate(scripts)]
        advice = self.advise(self.folder / "job", "--capacity", "1024MiB")
        self.assertEqual((advice["baseline"]["min_capacity"], advice["torch_min_capacity"]), (1200 * MIB, 700 * MIB))
        self.assertEqual([rank["torch_min_capacity"] // MIB for rank in advice["ranks"]], [700, 616, 616])
        self.assertEqual([rank["baseline"]["min_capacity"] // MIB for rank in advice["ranks"]], [700, 1200, 1200])
        self.assertEqual([rank["failed_first"] for rank in advice["ranks"]], [False, True, False])
        for rank in ranks:
            self.assertTrue(self.runs(rank, f"torch,{advice['torch_conf']}", advice["torch_min_capacity"]))
        self.assertRegex(self.text(self.folder / "job", "--capacity", "1024MiB"), r"rank1.csv [^()]*\(first\) rank2")

    def test_the_clock_tells_which_rank_failed_first(self) -> None:
        for rank, time in enumerate([30, 10, None]):
            history = [snapshots.entry(action, 0, 20 * MIB, time_us=1) for action in ("segment_alloc", "alloc")]
            if time is not None:
                history.append(
                    {"action": "oom", "size": 50 * MIB, "device_free": 4 * MIB, "stream": 0, "time_us": time}
                )
            self.write(f"job/rank{rank}.pickle", snapshots.snapshot([snapshots.segment(0, 20 * MIB)], history))
        advice = self.advise(self.folder / "job")
        self.assertEqual([rank["failed_first"] for rank in advice["ranks"]], [False, True, False])
        self.assertEqual((advice["shrink_by"], advice["lower_bound_only"]), (46 * MIB, True))
