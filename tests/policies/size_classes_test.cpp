#include "policies/allocators/size_classes.hpp"

#include <set>

#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("a set of classes agrees with an ordered set") {
  std::mt19937 random{1};
  const std::vector<char> items(4096);
  ClassSet classes;
  std::set<std::uint32_t> model;
  for (int step = 0; step < 4000; ++step) {
    const auto number = static_cast<std::uint32_t>(random() % items.size());
    const auto next = model.lower_bound(number);
    REQUIRE(classes.first_from(number, items.data()) == (next == model.end() ? nullptr : &items[*next]));
    REQUIRE(classes.contains(number) == model.contains(number));
    REQUIRE(classes.is_empty() == model.empty());
    if (!model.empty()) REQUIRE(classes.last() == *model.rbegin());
    if (next == model.end()) {
      classes.insert(number);
      model.insert(number);
    } else {
      const bool goes = random() % 2 == 0;
      classes.erase_if(goes, *next);
      if (goes) model.erase(next);
    }
  }
}

TEST_CASE("size classes rise with the size, and the set has room for all") {
  CHECK(size_class_of(0_B) < size_class_of(256_B));
  CHECK(size_class_of(2_GiB) - size_class_of(1_GiB) == 64);
  CHECK(size_class_of({(std::uint64_t{1} << 63U) - 1}) + 1 < 4096);
}

}  // namespace mapsim::test
