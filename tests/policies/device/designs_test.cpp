// What a design does with freed memory, which the survey's rounds of one size do not show.
#include "analysis/survey/player.hpp"
#include "sim/device/managers.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {
namespace freed_memory {

/// The share of a heap that blocks of `second` bytes get, after blocks of `first` bytes have filled it and are freed.
double share_after(const char* spec, std::uint32_t first, std::uint32_t second) {
  const warps::NamedManager manager = warps::manager_named(Spec::parse(spec));
  const auto rig = warps::rig_for(manager, {.heap = 2_MiB});
  survey::Player player{*rig, manager.reuse};
  player.pace.is_timed = false;
  player.kernel.marks = true;
  player.allocate(survey::Sizes((2U << 20U) / first, first));
  player.free_all();
  player.round = {};
  player.allocate(survey::Sizes((2U << 20U) / second, second));
  CHECK(player.round.spoiled == 0);
  return static_cast<double>(player.round.peak) / (2 << 20);
}

TEST_CASE("freed memory goes to another size only where the design says so") {
  CHECK(share_after("ouroboros", 2048, 512) == 0);
  CHECK(share_after("scatter", 2048, 512) == 0);
  CHECK(share_after("scatter", 2048, 1024) > 0.45);  // A chunk serves down to half its size.
  CHECK(share_after("scatter", 8192, 512) > 0.9);
  CHECK(share_after("ouroboros,variant:chunks", 2048, 512) > 0.9);
  CHECK(share_after("gallatin", 2048, 512) > 0.9);
  CHECK(share_after("gallatin", 2048, 128 << 10) > 0.9);
  CHECK(share_after("halloc", 2048, 512) > 0.7);
  CHECK(share_after("list", 2048, 2'000'000) > 0.9);
  CHECK(share_after("cuda", 900, 2'000'000) > 0.9);
}

}  // namespace freed_memory
}  // namespace mapsim::test
