#include <set>

#include "policies/allocators/per_stream.hpp"
#include "policies/allocators/pool_backlog.hpp"
#include "policies/allocators/spans.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("a review names each noted segment that is idle, once, even where spans are used again") {
  std::mt19937 random{1};
  Spans spans;
  std::vector<Span*> live;
  std::set<VirtualAddress> noted;
  for (std::uint64_t step = 0; step < 4000; ++step) {
    live.push_back(spans.add({step}, 1_B, 0, 0, random() % 2 == 0 ? SpanState::free : SpanState::used));
    Span*& span = live[random() % live.size()];
    spans.note(span);
    if (span->state == SpanState::free) noted.insert(span->address);
    if (random() % 8 != 0) {
      noted.erase(span->address);
      spans.remove(std::exchange(span, live.back()));
      live.pop_back();
    }
    if (step % 50 != 0) continue;
    std::vector<VirtualAddress> idle;
    for (const Span* found : spans.review_idle_segments()) {
      REQUIRE((found->state == SpanState::free && std::ranges::count(live, found) == 1));
      idle.push_back(found->address);
    }
    REQUIRE(std::ranges::adjacent_find(idle, std::greater_equal{}) == idle.end());
    REQUIRE(std::ranges::includes(idle, std::exchange(noted, {})));
    REQUIRE(spans.review_idle_segments().empty());
  }
}

TEST_CASE("a backlog holds a private pool's items until the pool is closed") {
  PoolBacklog<int> backlog;
  backlog.add(Pool{2}, 20);
  backlog.add(Pool{1}, 10);
  backlog.add(Pool{3}, 30);
  backlog.add(Pool::ordinary, 99);
  backlog.add(Pool::ordinary, 99);
  CHECK(backlog.take(Pool{1}).empty());
  CHECK(backlog.take_all() == std::vector{99});
  for (const Pool pool : {Pool{3}, Pool{2}, Pool{1}}) backlog.close(pool);
  backlog.add(Pool{3}, 5);
  CHECK(backlog.take(Pool{2}) == std::vector{20});
  CHECK(backlog.take_all() == std::vector{10, 5, 30});
  CHECK(backlog.take_all().empty());
}

TEST_CASE("each stream has one value, however high its number") {
  PerStream<int> values;
  const std::vector<int> numbers{60'000, 0, 128, 127, 5};
  for (const int number : numbers) values[static_cast<Stream>(number)] = number;
  for (const int number : numbers) {
    CHECK(values[static_cast<Stream>(number)] == number);
    CHECK(values.find(static_cast<Stream>(number + 2)) == nullptr);
  }
  CHECK(std::ranges::equal(values, numbers, {}, [](const auto& entry) { return *entry.value; }));
}

}  // namespace mapsim::test
