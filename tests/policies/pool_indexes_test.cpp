#include <set>

#include "policies/allocators/first_fit_index.hpp"
#include "policies/allocators/paged_index.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("the first-fit index finds what a scan by address finds, as it fills and drains") {
  std::mt19937 random{1};
  std::vector<Span> spans(3000);  // Each ends at a place of its own, and has no size while it is not in the tree.
  FirstFitIndex tree;
  for (int step = 0; step < 24'000; ++step) {
    const bool fills = step % 12'000 < 6000;
    const std::size_t index = fills ? random() % spans.size() : static_cast<std::size_t>(step) * 7 % spans.size();
    Span& span = spans[index];
    const bool was_there = span.size != 0_B;
    if (was_there && !fills) tree.erase(&span);
    span.size = fills ? Bytes{1 + random() % (1 + random() % 4096)} : 0_B;
    span.address = VirtualAddress{(index + 1) * 4096} - span.size;
    if (fills) was_there ? tree.replace(&span, &span) : tree.insert(&span);
    if (step % 8 != 0) continue;
    const Bytes size{1 + random() % 4096};
    const auto first = std::ranges::find_if(spans, [&](const Span& other) { return other.size >= size; });
    REQUIRE(tree.lowest(size) == (first == spans.end() ? nullptr : &*first));
  }
}

TEST_CASE("the paged index finds what a sorted set finds, with crowded classes and with sparse ones") {
  const std::uint64_t spread = GENERATE(1U, 3000U, 1U << 30U);
  std::mt19937 random{2};
  const auto some_size = [&] { return Bytes{100'000 + random() % spread}; };
  std::vector<Span> spans(2000);
  std::set<std::pair<Bytes, Span*>> sorted;  // Addresses rise with the pointers.
  PagedIndex index;
  for (int step = 0; step < 16'000; ++step) {
    const bool fills = step % 8000 < 4000;
    const std::size_t number = fills ? random() % spans.size() : static_cast<std::size_t>(step) * 7 % spans.size();
    Span& span = spans[number];
    if (sorted.erase({span.size, &span}) != 0) index.erase(&span);
    if (fills) {
      span.size = some_size();
      span.address = {number};
      sorted.emplace(span.size, &span);
      index.insert(&span);
    }
    const Bytes size = some_size();
    const auto first = sorted.lower_bound({size, nullptr});
    REQUIRE(index.tightest(size) == (first == sorted.end() ? nullptr : first->second));
    REQUIRE(index.largest() == (sorted.empty() ? 0_B : sorted.rbegin()->first));
    REQUIRE(index.count() == sorted.size());
    if (step % 1000 == 999) CHECK((index.list().size() == sorted.size() && index.is_empty() == sorted.empty()));
  }
}

}  // namespace mapsim::test
