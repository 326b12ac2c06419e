#include "policies/allocators/free_index.hpp"

#include <set>

#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("the free index agrees with an ordered set") {
  std::mt19937_64 random{GENERATE(1U, 2U, 3U)};
  const auto any_size = [&] { return Bytes{(1 + random() % 40) << (random() % 3 == 0 ? random() % 44 : 9)}; };
  Spans spans;
  FreeIndex index;
  std::set<std::tuple<Bytes, VirtualAddress, SpanId>> model;
  for (int step = 0; step < 4000; ++step) {
    const Bytes size = any_size();
    const auto best = model.lower_bound({size, {}, 0});
    const SpanId id = index.tightest(spans, size);
    REQUIRE(id == (best == model.end() ? no_span : std::get<SpanId>(*best)));
    if (id != no_span && random() % 5 < 2) {
      index.erase(spans, id);
      spans.remove(id);
      model.erase(best);
    } else {
      const SpanId added = spans.add({.address = {random()}, .size = size});
      index.insert(spans, added);
      model.emplace(size, spans[added].address, added);
    }
  }
  CHECK(std::ranges::equal(index.list(spans), model, {}, {}, [](const auto& key) { return std::get<SpanId>(key); }));
}

}  // namespace mapsim::test
