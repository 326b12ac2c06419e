#include "policies/device/bitmaps.hpp"

#include "policies/device/threads.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("runs in a bitmap agree with a search in a string") {
  std::mt19937 random{1};
  std::string model(300, '0');
  std::vector<device::Wide> words(5);
  for (int step = 0; step < 3000; ++step) {
    const std::size_t from = random() % model.size();
    const std::size_t length = 1 + random() % (step % 2 == 0 ? 8 : 150);
    REQUIRE(device::find_run<device::Threads>(words.data(), model.size(), from, length) ==
            model.find(std::string(length, '0'), from));
    const std::size_t marked = std::min(length, model.size() - from);
    const bool is_taken = random() % 3 == 0;
    device::mark_run<device::Threads>(words.data(), from, marked, is_taken);
    model.replace(from, marked, marked, is_taken ? '1' : '0');
  }
}

TEST_CASE("each bit is claimed once, whatever the guess") {
  for (const device::Wide count : {1, 31, 32, 33, 1365}) {
    std::vector<device::Word> words(device::units(count, 32));
    std::vector<bool> claimed(count);
    for (device::Wide nth = 0; nth < count; ++nth)
      claimed.at(device::claim_bit<device::Threads>(words.data(), count, nth * nth % count, 31)) = true;
    CHECK(claimed == std::vector<bool>(count, true));
  }
}

}  // namespace mapsim::test
