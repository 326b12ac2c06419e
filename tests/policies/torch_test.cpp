// Cases worked by hand from PyTorch's rules, for what the comparison with its code cannot reach or should not need.
#include "core/error.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("torch rounds requests and sizes segments by three thresholds") {
  CHECK(replayed("a=1B").peak_allocated == 512_B);
  CHECK(replayed("a=1").peak_reserved == 2_MiB);
  CHECK(replayed("a=1048577B").peak_reserved == 20_MiB);
  CHECK(replayed("a=10").peak_reserved == 10_MiB);
  CHECK(replayed("a=10485761B").peak_reserved == 12_MiB);
}

TEST_CASE("torch leaves a tail of up to 1 MiB on a large block") {
  CHECK(replayed("a=11").peak_allocated == 12_MiB);
  CHECK(replayed("a=11533824B").peak_allocated == 11_MiB - 512_B);
  CHECK(replayed("a=11", "torch,expandable_segments:True").peak_allocated == 11_MiB);
}

TEST_CASE("roundup_power2_divisions sets only the slots that it names") {
  const auto block = [](const char* script) {
    return replayed(script, "torch,expandable_segments:True,roundup_power2_divisions:[64:2,256:4,>:8]").peak_allocated;
  };
  CHECK(block("a=65") == 96_MiB);
  CHECK(block("a=129") == 129_MiB);
  CHECK(block("a=257") == 320_MiB);
  CHECK(block("a=513") == 576_MiB);
}

TEST_CASE("a tie goes to the lowest address, or in newer releases to the oldest segment") {
  const Run run = run_of("a=20 b=20 -a -b c=20");
  const Replayed by_address = replayed(run, "torch", unlimited, AddressOrder::falling);
  const Replayed by_age = replayed(run, "torch,tie_break:age", unlimited, AddressOrder::falling);
  CHECK(by_address.address(2) == by_address.address(1));
  CHECK(by_age.address(2) == by_age.address(0));
}

TEST_CASE("each release breaks a tie by its own rule, unless tie_break overrides it") {
  // The three segments fall in address. Splitting the first gives its front a new serial number, which stays on a
  // merge.
  const Run run = run_of("a=20 b=20 c=20 -a d=8 -d -b -c e=20");
  const auto chosen = [&](const std::string& keys) {
    const Replayed result = replayed(run, "torch," + keys, unlimited, AddressOrder::falling);
    return (result.address(0) - result.address(4)) / 20_MiB;
  };
  for (const char* keys : {"", "release:1.1", "release:1.14.0a0+410ce96", "release:2.1", "release:2.11.0",
                           "release:2.16,tie_break:address"})
    CHECK(chosen(keys) == 2);
  for (const char* keys : {"release:2.12", "release:2.12.1", "release:v2.12.1+cu130", "tie_break:serial"})
    CHECK(chosen(keys) == 1);
  for (const char* keys :
       {"release:2.13.0a0+git1a2b", "release:2.16", "release:3.0", "release:latest", "release:2.12,tie_break:age"})
    CHECK(chosen(keys) == 0);
}

TEST_CASE("padding is added before rounding") {
  CHECK(replayed("a=480B", "torch,padding:32").peak_allocated == 512_B);
  CHECK(replayed("a=481B", "torch,padding:32").peak_allocated == 1024_B);
  CHECK(replayed("a=1", "torch,padding:32").peak_reserved == 20_MiB);
}

TEST_CASE("throw_on_cudamalloc_oom fails without a retry, unless a memory fraction refuses first") {
  const std::string script = "a=60 -a b=70";
  CHECK(replayed(script, "torch", 100_MiB).failed_at() == -1);
  CHECK(replayed(script, "torch,throw_on_cudamalloc_oom:True", 100_MiB).failed_at() == 2);
  CHECK(replayed(script, "torch,throw_on_cudamalloc_oom:True,per_process_memory_fraction:0.5", 200_MiB).failed_at() ==
        -1);
}

TEST_CASE("no block is larger than the range that expandable_segments_reserve allows") {
  const std::string spec = "torch,expandable_segments:True,expandable_segments_reserve:";
  CHECK(replayed("a=60 b=60", spec + "0.05", 1000_MiB).failed_at() == -1);  // 50 MiB, rounded up to three pages.
  CHECK(replayed("a=61", spec + "0.05", 1000_MiB).failed_at() == 0);
  CHECK(replayed("a=30 b=40", spec + "0.05", 1000_MiB).peak_reserved == 80_MiB);
  CHECK(replayed("a=520 b=521", spec + "0.5G").failed_at() == 1);
}

TEST_CASE("large_segment_size_mb sets the segment and the page") {
  CHECK(replayed("a=2", "torch,large_segment_size_mb:64").peak_reserved == 64_MiB);
  CHECK(replayed("a=65", "torch,large_segment_size_mb:64,expandable_segments:True").peak_reserved == 128_MiB);
}

TEST_CASE("a private pool shares nothing, and gives nothing back until it is released") {
  CHECK(replayed("a=100#1 -a b=100").peak_reserved == 200_MiB);
  CHECK(replayed("a=100 -a b=100#1 -b c=100#1").peak_reserved == 200_MiB);
  CHECK(replayed("a=100#1 -a E").final_reserved == 100_MiB);
  CHECK(replayed("a=100#1 -a R1 E").final_reserved == 0_B);
  CHECK(replayed("a=100#1 -a b=100", "torch", 150_MiB).failed_at() == 2);
  CHECK(replayed("a=100#1 -a R1 b=100", "torch", 150_MiB).failed_at() == -1);
}

TEST_CASE("a request in a private pool empties the cache only from 2.13, and never in a graph's capture") {
  CHECK(replayed("a=100 -a b=100#1", "torch", 150_MiB).failed_at() == 2);
  CHECK(replayed("a=100 -a b=100#1", "torch,release:2.12", 150_MiB).failed_at() == 2);
  CHECK(replayed("a=100 -a b=100#1", "torch,release:2.13", 150_MiB).failed_at() == -1);
  CHECK(replayed("a=100 a~2 -a b=100#1", "torch,release:2.13", 150_MiB).failed_at() == -1);
  // Off the default stream the pool may be a graph's, unless the trace says otherwise.
  CHECK(replayed("a=100 -a b=100@1#1", "torch,release:2.13", 150_MiB).failed_at() == 2);
  CHECK(
      replayed(run_of("a=100 -a b=100@1#1", {{.outside_capture = true}}), "torch,release:2.13", 150_MiB).failed_at() ==
      -1);
}

TEST_CASE("pools can lend blocks when memory is short, or refuse to split them") {
  const Replayed lent = replayed(run_of("a=100#1 -a b=100", {{.use_on_oom = true}}), "torch", 150_MiB);
  CHECK(lent.address(1) == lent.address(0));
  CHECK(replayed(run_of("a=2#1", {{.no_split = true}})).peak_allocated == 20_MiB);
}

TEST_CASE("up to release 2.4, private pools are not expandable") {
  CHECK(replayed("a=30#1", "torch,expandable_segments:True").peak_reserved == 40_MiB);
  CHECK(replayed("a=30#1", "torch,expandable_segments:True,expandable_private_pools:False").peak_reserved == 30_MiB);
  CHECK(replayed("a=30#1", "torch,expandable_segments:True,release:2.4").peak_reserved == 30_MiB);
  CHECK(replayed("a=30#1", "torch,expandable_segments:True,release:2.4,expandable_private_pools:True").peak_reserved ==
        40_MiB);
}

TEST_CASE("torch refuses the settings that PyTorch refuses") {
  for (const char* setting :
       {"max_split_size_mb:19", "roundup_power2_divisions:3", "garbage_collection_threshold:1",
        "expandable_segments:maybe", "backend:cudaMallocAsync", "release:2", "release:new", "release:2.12z",
        "release:0.0", "release:1.0.1", "release:1.15", "release:2.10,large_segment_size_mb:40",
        "expandable_segments_reserve:0", "expandable_segments_reserve_by_class:0.5",
        "expandable_segments_reserve_by_class:[a]", "switches:True"}) {
    CHECK_THROWS_AS(allocator_settings(Spec::parse(std::string{"torch,"} + setting)), InputError);
  }
}

}  // namespace mapsim::test
