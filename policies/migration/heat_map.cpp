#include "policies/migration/heat_map.hpp"

#include <cmath>

namespace mapsim {
namespace {

/// So many halvings leave nothing of any double.
constexpr std::int64_t all_halvings = 4096;

}  // namespace

double HeatMap::cooled(double heat, std::int64_t exponent) const {
  return std::ldexp(heat, static_cast<int>(std::max(exponent - halvings_, -all_halvings)));
}

void HeatMap::add(Range range) {
  counters_.assign(range);
  changed_.assign(range);
}

void HeatMap::remove(Range range) {
  counters_.erase(range);
  changed_.assign(range);
}

void HeatMap::touch(Range range, double heat, std::uint32_t launch) {
  counters_.update(range, [&](Counter& counter) {
    counter.heat = cooled(counter.heat, counter.halvings) + heat;
    counter.halvings = halvings_;
    counter.touches += std::exchange(counter.last, launch) != launch ? 1 : 0;
  });
  changed_.assign(range);
}

/// A change may also split its neighbours, or join them.
Range HeatMap::unlist_around(Range range) {
  if (const auto before = listings_.around(range.begin - 1)) range.begin = before.range.begin;
  if (const auto after = listings_.around(range.end)) range.end = after.range.end;
  listings_.erase(range, [&](Range, const Listing& listing) {
    (listing.is_near ? near_ : rising_).erase(listing.place);
    far_ -= listing.is_near ? 0 : 1;
  });
  return range;
}

void HeatMap::list(Range range, const Counter& counter, bool is_near) {
  int exponent = 0;
  const double fraction = std::frexp(counter.heat, &exponent);
  const Place place{fraction == 0 ? -all_halvings : exponent + counter.halvings, fraction, range.begin};
  listings_.assign(range, {place, is_near});
  far_ += is_near ? 0 : 1;
  if (is_near || counter.touches >= 2) (is_near ? near_ : rising_).emplace(place, range);
}

void HeatMap::sort(const Tiers& tiers) {
  RangeSet unlisted;
  changed_.erase(everywhere, [&](Range range, auto) { unlisted.assign(unlist_around(range)); });
  unlisted.each(everywhere, [&](Range run, auto) {
    counters_.each(run, [&](Range range, const Counter& counter) {
      tiers.each(range, [&](Range part, std::size_t tier) { list(part, counter, tier == 0); });
    });
  });
}

HeatMap::Stretch HeatMap::stretch_of(const Order::value_type& entry) const {
  return {entry.second, cooled(entry.first.fraction, entry.first.exponent)};
}

HeatMap::Stretch HeatMap::coldest() const { return near_.empty() ? Stretch{} : stretch_of(*near_.rbegin()); }

HeatMap::Stretch HeatMap::hottest() const { return rising_.empty() ? Stretch{} : stretch_of(*rising_.begin()); }

Range HeatMap::take_coldest(Bytes most) {
  const auto entry = std::prev(near_.end());
  const Range taken = entry->second.last(most);
  entry->second.end = taken.begin;
  if (entry->second.empty()) near_.erase(entry);
  changed_.assign(taken);
  return taken;
}

Range HeatMap::take_hottest(Bytes most) {
  const auto entry = rising_.begin();
  const Range taken = entry->second.first(most);
  entry->second.begin = taken.end;
  if (entry->second.empty()) rising_.erase(entry);
  changed_.assign(taken);
  return taken;
}

}  // namespace mapsim
