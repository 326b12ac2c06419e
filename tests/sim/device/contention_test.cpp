#include "sim/device/contention.hpp"

#include "tests/support/cases.hpp"

namespace mapsim::test {

// Whole numbers, for sums by hand: a cycle of 1, a hit of 100, a miss of 400, and a burst in 2.
const warps::Chip round_chip{{4, 2048, 1, 1_MiB, 100}, 0, 400, 32};

TEST_CASE("a request waits for its multiprocessor, its sector and the memory") {
  warps::Contention memory{round_chip};
  CHECK(memory.answer(0, 0, 0, 1, false, 0) == 1 + 2 + 400 + 1);
  CHECK(memory.answer(0, 1, 64, 2, false, 0) == 1 + 2 + 2 + 400 + 1);  // Behind the first burst.
  CHECK(memory.answer(1000, 0, 8, 3, false, 0) == 1000 + 1 + 100);
  CHECK(memory.answer(1000, 0, 64, 3, false, 0) == 1000 + 2 + 100);  // Behind it in the multiprocessor.
}

TEST_CASE("a warp's loads of one sector are one request, and its atomics one each") {
  warps::Contention memory{round_chip};
  memory.answer(0, 0, 0, 1, false, 0);
  for (std::uint64_t lane = 0; lane < 8; ++lane) CHECK(memory.answer(1000, 0, 4 * lane, 2, false, 0) == 1101);
  for (std::uint32_t sm = 0; sm < 4; ++sm) CHECK(memory.answer(2000, sm, 0, 3 + sm, true, 0) == 2101 + sm);
  for (int lane = 0; lane < 32; ++lane) CHECK(memory.answer(3000, 0, 0, 7, true, 0) == 3101 + lane);
}

TEST_CASE("warps that poll a sector delay each request to it, once") {
  warps::Contention memory{round_chip};
  memory.answer(0, 0, 0, 1, false, 0);
  CHECK(memory.answer(1000, 0, 0, 2, true, 50) == 1101 + 50);
  CHECK(memory.answer(1000, 1, 0, 3, true, 50) == 1102 + 50);
}

TEST_CASE("writing costs each burst once if it is filled, and twice if not") {
  const warps::Contention memory{round_chip};
  const double lookups = 2 * (16 + 8 * 8);
  const std::array<device::Errand, 2> packed{{{64, 0, 32}, {96, 0, 32}}};
  const std::array<device::Errand, 2> apart{{{64, 0, 32}, {256, 0, 32}}};
  CHECK(memory.seconds_to_write(packed, 0) == 800 + (lookups + 64) / 32);
  CHECK(memory.seconds_to_write(apart, 0) == 800 + (lookups + 4 * 64) / 32);
}

}  // namespace mapsim::test
