"""Cases that users have reported, and others small enough to work out by hand."""

import shlex
import subprocess

from tests.analysis.explain.cases import EXPANDABLE, ExplainTest, mib, pins
from tests.support.harness import MIB, ROOT
from tests.support.snapshots import entry, freed, segment, snapshot

PINNED = "a=600 -a b=16 c=600"


class UsersTest(ExplainTest):
    def test_a_small_tensor_in_the_segment_of_a_large_one(self) -> None:
        found = self.script(PINNED, "--capacity", "1g")
        self.assertEqual((found["event"], found["state"], found["cause"]), (3, "fragmented", "pinners"))
        self.assertEqual(mib(found, "requested", "reserved", "failed_size", "largest_free"), [16, 600, 600, 584])
        self.assertEqual(pins(found), {"b": 584})
        self.assertRegex(found["verdict"], r"(?s)^Memory was fragmented.*16.0 MiB \('b'\) pins 584 MiB")

    def test_weights_left_in_the_segments_of_temporaries(self) -> None:
        script = "".join(f"t=530 -t w{i}=270 " for i in range(3)) + "E"
        peak, end = self.script(script), self.script(script, "--at", "end")
        self.assertEqual((mib(peak, "requested", "reserved"), pins(peak)), ([1070, 1590], {"w0": 260, "w1": 260}))
        self.assertEqual(
            (mib(end, "requested", "reserved"), pins(end)), ([810, 1590], {f"w{i}": 260 for i in range(3)})
        )
        cured = self.script(script, "--at", "end", "--allocator", "torch,max_split_size_mb:20")
        self.assertEqual((mib(cured, "reserved"), pins(cured), cured["state"]), ([810], {}, "full"))

    def test_new_streams_at_every_step(self) -> None:
        script = "".join(f"a=1024@{i} -a " for i in range(1, 5))
        for words, each in (((), 1024), (EXPANDABLE, 1040)):
            found = self.script(script, *words)
            self.assertEqual((found["cause"], found["pinners"]), ("streams", []))
            self.assertEqual(mib(found, "requested", "reserved"), [1024, 4 * each])
            self.assertEqual(found["stranded"], [{"stream": str(i), "size": each * MIB} for i in (1, 2, 3)])
            self.assertRegex(found["verdict"], r"(?s)stranded on 3 other streams.*nothing leaks.*climbs")
        self.assertIsNone(self.script(script, "--capacity", "2g")["failed_size"])

    def test_pages_that_expandable_segments_cannot_return(self) -> None:
        found = self.script("a=10 b=10 c=10 d=10 -a -c e=20", "--capacity", "40m", *EXPANDABLE)
        self.assertEqual((found["event"], found["state"], pins(found)), (6, "fragmented", {"b": 10, "d": 10}))

    def test_more_live_data_than_the_card_holds(self) -> None:
        found = self.script("a=512 b=600", "--capacity", "1g")
        self.assertEqual((found["event"], found["state"], found["cause"]), (1, "full", "live_data"))
        self.assertRegex(found["verdict"], r"truly full.*No allocator setting helps.*at least 88.0 MiB")

    def test_a_block_that_record_stream_holds_back(self) -> None:
        size = 100 * MIB
        requested, completed = freed(0, size)
        history = [entry("segment_alloc", 0, size), entry("alloc", 0, size), requested]
        history += [entry("segment_alloc", size, size), entry("alloc", size, size), completed]
        trace = self.write("a.pickle", snapshot([segment(0, -size), segment(size, size)], history))
        for words in ((), ("--allocator", "torch")):
            found = self.explain(trace, *words)
            self.assertEqual((mib(found, "reserved", "held_back"), found["cause"]), ([200, 100], "held_back"))
            self.assertIn("record_stream", found["verdict"])

    def test_a_history_that_is_cut_short(self) -> None:
        found = self.explain(
            self.write("a.pickle", snapshot([segment(0, 4 * MIB, -16 * MIB)], freed(4 * MIB, 8 * MIB)))
        )
        self.assertEqual((found["event"], mib(found, "requested", "reserved")), (None, [12, 20]))
        self.assertIn("cut short", found["notes"][0])

    def test_a_fixed_pool_that_fails_in_the_second_round(self) -> None:
        pool = "rmm-pool,initial_pool_size:100MiB,maximum_pool_size:100MiB"
        found = self.script("r=10@1 big=85 -big -r all=100 -all p=40 q=10@1 -p -q " * 2, "--allocator", pool)
        self.assertEqual((found["event"], found["failed_id"], found["state"]), (11, "big", "fragmented"))
        self.assertEqual((mib(found, "largest_free"), pins(found), found["stranded"]), ([50], {"r": 90}, []))
        self.assertIsNone(found["growth"]["leak"])

    def test_bfc_fails_when_it_grows(self) -> None:
        for limit in (["bfc,allow_growth:True", "--capacity", "1g"], ["bfc,allow_growth:True,memory_limit:1g"]):
            found = self.script("a=300 b=100 c=600", "--allocator", *limit)
            self.assertEqual((found["event"], found["state"]), (2, "fragmented"))
            self.assertEqual(mib(found, "requested", "reserved", "largest_free"), [400, 512, 112])
        found = self.script("a=300 b=100 c=600", "--allocator", "bfc", "--capacity", "1g")
        self.assertEqual((found["failed_size"], mib(found["unused"], "rounding")), (None, [24]))


class BuiltTest(ExplainTest):
    def test_one_small_block_in_each_large_segment(self) -> None:
        script = "weights=500 tiny=0.25 " + "".join(f"t=200 -t small{i}=2 fill{i}=198 " for i in range(8))
        script += "".join(f"-fill{i} " for i in range(8)) + "big=400"
        simulated = self.script(script, "--capacity", "2200m")
        self.assertEqual(pins(simulated), {f"small{i}": 198 for i in range(8)})
        self.assertEqual((simulated["state"], simulated["cause"]), ("fragmented", "pinners"))
        self.mapsim("convert", self.trace(script), self.folder / "a.pickle", "--capacity", "2200m")
        recorded = self.explain(self.folder / "a.pickle")
        self.assertEqual([mib(pinner, "size", "pinned") for pinner in recorded["pinners"]], [[2, 198]] * 8)
        self.assertEqual((recorded["simulated"], recorded["event"]), (False, simulated["event"]))

    def test_blocks_share_what_they_pin_together(self) -> None:
        self.assertEqual(pins(self.script("a=600 -a b=16 c=24 d=590", "--capacity", "1g")), {"b": 280, "c": 280})

    def test_small_segments_count_only_in_numbers(self) -> None:
        def half_empty(count: int) -> str:
            return "".join(f"a{i}=1 b{i}=1 " for i in range(count)) + "".join(f"-b{i} " for i in range(count))

        self.assertEqual(pins(self.script(half_empty(2), "--at", "end")), {})
        self.assertEqual(pins(self.script(half_empty(9), "--at", "end")), {f"a{i}": 1 for i in range(9)})

    def test_the_largest_free_block_is_one_that_the_request_may_use(self) -> None:
        found = self.script("a=600@1 -a b=16@1 c=100 -c d=40 e=400", "--capacity", "1g")
        self.assertEqual((mib(found, "largest_free"), found["cause"]), ([60], "streams"))
        self.assertEqual(mib(self.script("a=0.5 b=20 c=1.25", "--capacity", "22m"), "largest_free"), [0])
        rows = "op,id,size,pool\nalloc,a,600m,graph\nfree,a,,\nalloc,b,500m,\n"
        found = self.explain(self.write("pools.csv", rows), "--capacity", "1g")
        self.assertEqual((found["largest_free"], found["cause"], mib(found["unused"], "pools")), (0, "pools", [600]))

    def test_a_limit_is_told_from_a_full_card(self) -> None:
        half = ("--allocator", "torch,per_process_memory_fraction:0.5", "--capacity", "1g")
        found = self.script("a=300 b=300", *half)
        self.assertEqual(found["state"], "limited")
        self.assertIn("own limit of 512 MiB", found["verdict"])
        self.assertEqual(self.script("a=400 -a b=16 c=400", *half)["state"], "fragmented")
        history = [{"action": "oom", "size": 100 * MIB, "device_free": 900 * MIB, "stream": 0}]
        found = self.explain(self.write("a.pickle", snapshot([segment(0, 100 * MIB)], history)))
        self.assertIn("set_per_process_memory_fraction", found["verdict"])

    def test_a_limit_is_the_only_cause_named(self) -> None:
        found = self.script(PINNED, "--allocator", "torch,per_process_memory_fraction:0.5", "--capacity", "1g")
        self.assertRegex(found["verdict"], r"^Memory was full up to the allocator's own limit.*raise the limit\.$")

    def test_a_what_if_tells_when_the_rest_does_not_fit_anyway(self) -> None:
        found = self.script(PINNED + " d=500", "--capacity", "1g")
        self.assertEqual((found["state"], mib(found, "later_peak")), ("full", [1116]))
        self.assertRegex(found["verdict"], "^Memory was truly full: the live data reaches 1.09 GiB.* at least 92.0 MiB")
        self.assertIsNone(self.script(PINNED + " d=400", "--capacity", "1g")["later_peak"])
        self.assertIsNone(self.script("a=512 b=600", "--capacity", "1g")["later_peak"])

    def test_a_run_that_fits_says_so_first(self) -> None:
        self.assertRegex(self.script("a=100 b=200")["verdict"], "^It did not run out, and little memory was wasted")
        self.assertRegex(self.script(PINNED)["verdict"], "^It did not run out, but memory was fragmented")

    def test_direct_requests_take_room(self) -> None:
        rows = "op,id,size,kind\nalloc,nccl,500m,direct\nalloc,host,9g,pinned\nalloc,a,600m,\n"
        found = self.explain(self.write("a.csv", rows), "--capacity", "1g")
        self.assertEqual((found["state"], mib(found, "direct", "requested", "reserved")), ("full", [500] * 3))

    def test_cached_memory_is_not_fragmented(self) -> None:
        found = self.script("a=100 -a b=200 -b c=300")
        self.assertEqual((found["state"], mib(found["unused"], "cached")), ("cached", [300]))

    def test_a_graph_keeps_the_idle_memory_of_its_pool(self) -> None:
        rows = "op,id,size,pool\nalloc,t,600m,graph\nfree,t,,\nalloc,out,700m,graph\n"
        found = self.explain(self.write("held.csv", rows))
        self.assertEqual((found["cause"], mib(found["unused"], "pools", "cached")), ("pools", [600, 0]))
        self.assertNotIn("can have back", found["verdict"])

    def test_a_pool_that_is_released_gives_its_idle_memory_back(self) -> None:
        """The real capture ends by releasing two pools and emptying each, which tells how much each had idle."""
        capture = ROOT / "tests/analysis/recordings/torch-pools.mtrace"
        held, released, emptied = (self.explain(capture, "--at", event) for event in (1370, 1371, 1372))
        returned = released["reserved"] - emptied["reserved"]
        self.assertGreater(returned, 1000 * MIB)
        self.assertEqual(held["unused"]["pools"] - released["unused"]["pools"], returned)
        self.assertEqual(released["unused"]["cached"] - held["unused"]["cached"], returned)

    def test_a_snapshot_with_no_history(self) -> None:
        trace = self.write("a.pickle", snapshot([segment(0, -90 * MIB, 10 * MIB), segment(100 * MIB, 50 * MIB)], []))
        found = self.explain(trace)
        self.assertEqual((found["event"], list(pins(found).values()), mib(found, "largest_free")), (None, [90], [90]))
        self.assertIn("At the dump", found["verdict"])
        self.assertEqual(self.explain(trace, "--capacity", "55m")["state"], "full")

    def test_the_first_of_several_failures_and_a_what_if_without_any(self) -> None:
        history = [{"action": "oom", "size": size * MIB, "device_free": 0, "stream": 0} for size in (30, 40)]
        trace = self.write("a.pickle", snapshot([segment(0, 100 * MIB)], history))
        self.assertIn("--at 1", self.explain(trace)["notes"][-1])
        self.assertEqual(mib(self.explain(trace, "--at", 1), "failed_size"), [40])
        found = self.explain(trace, "--capacity", "1g")
        self.assertEqual((found["failed_size"], mib(found, "requested")), (None, [140]))
        self.assertIn("this one does not", found["notes"][-1])


class CommandLineTest(ExplainTest):
    def test_the_rank_that_failed_first(self) -> None:
        (self.folder / "job").mkdir()
        for rank, time in enumerate((None, 9, 5, 7)):
            history = [{"action": "oom", "size": MIB << rank, "device_free": 0, "stream": 0, "time_us": time}]
            self.write(
                f"job/rank{rank}.pickle", snapshot([segment(0, (900 - 100 * rank) * MIB)], history if time else [])
            )
        found = self.explain(self.folder / "job")
        self.assertEqual((found["failed_size"], len(found["ranks"])), (4 * MIB, 4))
        text = self.mapsim("explain", self.folder / "job").stdout
        self.assertRegex(text, r"rank0.pickle .* no\nrank1.* event 0\nrank2.*, the first\nrank3.* event 0\n")
        self.assertIn("rank0", self.explain(self.folder / "job", "--capacity", "1g")["trace"])

    def test_the_text_and_the_next_command(self) -> None:
        trace = self.trace(PINNED, "it's $(mine).csv")
        text = self.mapsim("explain", trace, "--capacity", "1g").stdout
        self.assertTrue(text.startswith("Memory was fragmented.\n"))
        self.assertRegex(text, r"584 MiB +16.0 MiB +600 MiB +b\n")
        self.assertEqual(
            shlex.split(text.splitlines()[-1]), ["next:", "mapsim", "advise", str(trace), "--capacity", "1g"]
        )

    def test_control_characters_stay_text(self) -> None:
        trace = self.trace(PINNED.replace("b=", "\x1b[2Jb="), "a\x1b'\\.csv")
        text = self.mapsim("explain", trace, "--capacity", "1g").stdout
        self.assertNotIn("\x1b", text)
        word = text.splitlines()[-1].split()[3]
        self.assertEqual(subprocess.check_output(["bash", "-c", f"printf %s {word}"], text=True), str(trace))

    def test_tables_are_cut_and_json_is_not(self) -> None:
        trace = self.trace("a=40 b=30 c=20")
        self.assertRegex(self.mapsim("explain", trace, "--top", 1).stdout, r"40.0 MiB  a\nand 2 more")
        self.assertEqual(len(self.explain(trace, "--top", 1)["holders"]), 3)

    def test_a_machine_gives_the_capacity_that_advise_takes(self) -> None:
        trace = self.trace("a=15800 b=200")  # Less than the card's 16,160 MiB, but not with the context.
        found = self.explain(trace, "--machine", "v100")
        self.assertEqual(found["failed_id"], "b")
        self.assertEqual(found["capacity"], self.json("advise", trace, "--machine", "v100")["capacity"])
        self.assertIsNone(self.explain(trace, "--machine", "v100", "--capacity", "16g")["failed_id"])
        self.assertTrue(self.mapsim("explain", trace, "--machine", "v100").stdout.endswith("--machine v100\n"))
        self.refused(["explain", trace, "--machine", "v10"], "v100")

    def test_nothing_to_explain(self) -> None:
        self.assertIn("no device memory", self.script("| E")["verdict"])

    def test_bad_flags(self) -> None:
        trace = self.trace(PINNED)
        self.refused(["explain", trace, "--at", "4"], "trace.csv", "ends with event 3")
        self.refused(["explain", trace, "--at", "soon"], "--at", "or end")
        self.refused(["explain", trace, "--top", "0"], "--top")
