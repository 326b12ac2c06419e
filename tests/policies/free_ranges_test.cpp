#include "policies/allocators/free_ranges.hpp"

#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("a summary tree finds what a scan of a vector finds, in both directions") {
  struct Item {
    std::uint64_t value = 0;

    [[nodiscard]] std::uint64_t summary() const { return value; }
    static std::uint64_t joined(std::uint64_t a, std::uint64_t b) { return std::max(a, b); }
  };
  using Tree = SummaryTree<Item>;
  std::mt19937 random{1};
  Tree tree;
  std::vector<Tree::Node*> model;
  for (int step = 0; step < 6000; ++step) {
    const auto place = model.begin() + static_cast<std::ptrdiff_t>(random() % (model.size() + 1));
    const std::uint64_t value = random() % (1 + random() % 1000);
    if (place == model.end() || random() % 4 < (step < 3000 ? 2U : 1U)) {
      model.insert(place, tree.insert_after(place == model.begin() ? nullptr : place[-1], {value}));
    } else if (random() % 2 == 0) {
      (*place)->value = value;
      Tree::refresh(*place);
    } else {
      tree.erase(*place);
      model.erase(place);
    }
    REQUIRE(tree.first() == (model.empty() ? nullptr : model.front()));
    if (model.empty()) continue;

    const auto from = model.begin() + static_cast<std::ptrdiff_t>(random() % model.size());
    const auto passes = [least = random() % 1000](std::uint64_t other) { return other >= least; };
    const auto later = std::ranges::find_if(from, model.end(), passes, &Item::value);
    const auto earlier = std::ranges::find_if(std::reverse_iterator{from + 1}, model.rend(), passes, &Item::value);
    REQUIRE(Tree::first_from(*from, passes) == (later == model.end() ? nullptr : *later));
    REQUIRE(Tree::last_up_to(*from, passes) == (earlier == model.rend() ? nullptr : *earlier));
    REQUIRE(Tree::next(*from) == (from + 1 == model.end() ? nullptr : from[1]));
  }
}

TEST_CASE("free ranges agree with a tag for each byte, as they fill and drain") {
  using Hole = std::pair<Range, int>;
  std::mt19937 random{1};
  std::vector<int> tags(4000);  // 0 is for a byte that is not free.
  FreeRanges<int> ranges;
  std::size_t most_holes = 0;
  for (int step = 0; step < 8000; ++step) {
    const bool drains = step % 4000 >= 3000;
    const std::uint64_t begin = random() % tags.size();
    const Range range = Range{begin, tags.size()}.first({1 + random() % (drains ? 40 : 6)});
    const int tag = drains ? 0 : static_cast<int>(random() % 3);
    if (tag == 0) {
      ranges.uncover(range);
    } else {
      ranges.cover(range, tag);
    }
    for (std::uint64_t at = range.begin; at < range.end; ++at) tags[at] = tag == 0 || tags[at] == 0 ? tag : tags[at];
    const auto* const holder = ranges.at(begin);
    REQUIRE((holder != nullptr ? holder->tag : 0) == tags[begin]);
    if (step % 16 != 0) continue;

    std::vector<Hole> expected;
    for (std::uint64_t at = 0; at < tags.size(); ++at) {
      if (tags[at] == 0) continue;
      if (at == 0 || tags[at - 1] != tags[at]) expected.emplace_back(Range{at, at}, tags[at]);
      ++expected.back().first.end;
    }
    std::vector<Hole> found;
    ranges.each([&](const auto& hole) { found.emplace_back(hole, hole.tag); });
    REQUIRE((found == expected && ranges.empty() == expected.empty()));
    const Bytes size{1 + random() % 16};
    const auto fit = std::ranges::find_if(expected, [&](const Hole& hole) { return hole.first.size() >= size; });
    const Range* const lowest = ranges.lowest(size);
    REQUIRE(((lowest != nullptr ? *lowest : Range{}) == (fit != expected.end() ? fit->first : Range{})));
    most_holes = std::max(most_holes, expected.size());
  }
  CHECK(most_holes > 500);  // They need many leaves.
}

}  // namespace mapsim::test
