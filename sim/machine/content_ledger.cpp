#include "sim/machine/content_ledger.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace mapsim {
namespace {

bool overwrites_all(const Use& use) {
  return use.writes && use.pattern == Pattern::stream && use.bytes + 0.5 >= static_cast<double>(use.range.size().count);
}

}  // namespace

void ContentLedger::occupy(Range range) {
  buffers_.update(range, [](std::uint32_t& count) { ++count; });
  buffers_.fill_gaps(range, 1);
}

std::vector<Range> ContentLedger::vacate(Range range) {
  std::vector<Range> unused;
  while (const auto part = buffers_.first(range)) {
    range.begin = part.range.end;
    if (part.value > 1) {
      buffers_.assign(part.range, part.value - 1);
    } else {
      buffers_.erase(part.range);
      live_data_.erase(part.range);
      unused.push_back(part.range);
    }
  }
  return unused;
}

void ContentLedger::fill(Range range) {
  if (live_data_.first_gap(range).empty()) return;
  data_.assign(range);
  live_data_.assign(range);
}

void ContentLedger::erase(Range range) {
  data_.erase(range);
  live_data_.erase(range);
  buffers_.erase(range);
}

void ContentLedger::discard(Range range, std::span<const Use> next_uses) {
  RangeSet needed;
  live_data_.each(range, [&](Range part, auto) { needed.assign(part); });
  if (!needed.empty()) {
    RangeSet overwritten;
    for (const Use& use : next_uses) {
      if (overwrites_all(use)) overwritten.assign(use.range);
    }
    for (const Use& use : next_uses) {
      if (!use.writes) overwritten.erase(use.range);
    }
    overwritten.each(range, [&](Range part, auto) { needed.erase(part); });
  }
  if (!needed.empty()) {
    Bytes lost;
    needed.each(range, [&](Range part, auto) { lost += part.size(); });
    throw ContractError{fmt::format(
        "a policy broke a rule of the memories: it discards {} of live data; discard only what `freed` reports, and "
        "move the rest with `exchange`",
        format_size(lost))};
  }
  data_.erase(range);
  live_data_.erase(range);
}

Bytes ContentLedger::data_in(Range range) const {
  Bytes sum;
  data_.each(range, [&](Range part, auto) { sum += part.size(); });
  return sum;
}

}  // namespace mapsim
