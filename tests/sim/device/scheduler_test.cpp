#include "policies/device/together.hpp"
#include "sim/device/simulated.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {
namespace simulated_warps {

using L = warps::Simulated;
using device::Wide;

/// Every operation takes 1 s, and nothing else takes time.
const warps::Chip plain_chip{{2, 512}, 0, 1};

KernelRun launch(std::uint64_t threads, const std::function<void(std::uint64_t)>& thread,
                 const warps::Interleaving& interleaving = {}, const Pace& pace = {},
                 const warps::Chip& chip = plain_chip) {
  return warps::Scheduler{chip, interleaving, 0}.run({.threads = threads, .thread = thread}, pace);
}

TEST_CASE("blocks of threads wait for a place, and each atomic is counted") {
  device::Word count = 0;
  const auto thread = [&](std::uint64_t) {
    L::load(&count);
    L::add(&count, 1);
  };
  // Four blocks fit at once. A warp reads its errands, and then does two operations.
  for (const auto& [threads, waves] : {std::pair{1U, 1}, {1024U, 1}, {1025U, 2}, {3000U, 3}}) {
    count = 0;
    const KernelRun run = launch(threads, thread);
    CHECK(run.seconds == 3 * waves);
    CHECK(std::tuple{count, run.atomics, run.operations} == std::tuple{threads, threads, 2 * threads});
  }
}

TEST_CASE("lanes that come together with one key are peers, and share sums and values") {
  std::vector<std::array<Wide, 4>> seen(40);
  launch(40, [&](std::uint64_t thread) {
    const device::Lanes lanes = L::peers(thread % 2);
    const device::Sums sums = L::sum(lanes, thread);
    seen[thread] = {lanes, sums.before, sums.total, L::broadcast(lanes, 100 + thread, device::highest_bit(lanes))};
  });
  CHECK(seen[4] == std::array<Wide, 4>{0x55555555, 0 + 2, 240, 130});
  CHECK(seen[31] == std::array<Wide, 4>{0xaaaaaaaa, 225, 256, 131});
  CHECK(seen[35] == std::array<Wide, 4>{0xaa, 33, 33 + 35 + 37 + 39, 139});
}

TEST_CASE("lanes on another line, or a step behind, are no peers") {
  std::array<device::Lanes, 4> seen{};
  device::Word word = 0;
  launch(4, [&](std::uint64_t thread) {
    if (thread == 3) L::load(&word);
    if (thread == 0) seen[0] = L::peers(0);
    if (thread != 0) seen.at(thread) = L::peers(0);
  });
  CHECK(seen == std::array<device::Lanes, 4>{1, 6, 6, 8});
}

TEST_CASE("lanes that shuffle on different lines never meet, as on a GPU they need not") {
  const auto thread = [](std::uint64_t lane) {
    if (lane == 0) L::broadcast(3, 1, 0);
    if (lane == 1) L::broadcast(3, 0, 0);
  };
  CHECK(launch(2, thread).end == KernelRun::End::stuck);
}

TEST_CASE("a seed decides the interleaving, and a lock holds under each") {
  const auto order_with = [](std::uint64_t seed, bool is_wild) {
    device::Word lock = 0;
    device::Word count = 0;
    std::vector<std::uint64_t> order;
    const auto thread = [&](std::uint64_t index) {
      for (int step = 0; step < 3; ++step) L::load(&count);
      device::lock<L>(&lock);
      L::store(&count, L::load(&count) + 1);
      order.push_back(index);
      device::unlock<L>(&lock);
    };
    CHECK(launch(300, thread, {seed, is_wild}, {}, {{2, 512, 1e-9}, 0, 1e-7}).end == KernelRun::End::finished);
    CHECK(count == 300);
    return order;
  };
  for (const bool is_wild : {false, true}) {
    CHECK(order_with(1, is_wild) == order_with(1, is_wild));
    CHECK(order_with(1, is_wild) != order_with(2, is_wild));
  }
}

TEST_CASE("a kernel that spins is stopped, and one that waits for ever is stuck") {
  device::Word word = 0;
  const auto spin = [&](std::uint64_t) {
    while (L::load(&word) == 0) continue;
  };
  const KernelRun stopped = launch(64, spin, {}, {.limit = 1000});
  CHECK(std::pair{stopped.end, stopped.operations} == std::pair{KernelRun::End::stopped, std::uint64_t{1000}});
  CHECK(launch(64, [&](std::uint64_t) { L::wait(&word, 0); }).end == KernelRun::End::stuck);
}

TEST_CASE("lanes take turns in order, and share out what comes in parts") {
  std::vector<Wide> batons(32);
  std::vector<Wide> numbers(32);
  Wide next = 0;
  launch(32, [&](std::uint64_t lane) {
    device::in_turn<L>(device::all_lanes, [&](Wide baton) { return batons[lane] = baton + 2; });
    numbers[lane] = device::share_out<L>(device::all_lanes, [&](Wide /*wanted*/) {
      return next < 300 ? device::Grant{next += 100, 10} : device::Grant{};
    });
  });
  for (Wide lane = 0; lane < 32; ++lane) {
    CHECK(batons[lane] == 2 * lane + 1);
    CHECK(numbers[lane] == (lane < 30 ? (lane / 10 + 1) * 100 + lane % 10 : device::none));
  }
}

}  // namespace simulated_warps
}  // namespace mapsim::test
