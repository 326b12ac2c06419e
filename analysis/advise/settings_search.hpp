// Searches the capacity of every candidate, and picks those worth advising.
#pragma once

#include "analysis/advise/capacity_search.hpp"
#include "core/parameters.hpp"

namespace mapsim {

/// In events replayed, for each candidate.
inline constexpr std::uint64_t narrowing_effort = 1'000'000;
/// Capacities within this share of each other count as equal, and driver time decides.
inline constexpr std::uint64_t near_divisor = 200;
/// For each key more, a setting must take this much less driver time.
inline constexpr double price_of_a_key = 0.25;

/// The candidates whose search may end once they cannot be advised, named or notable.
enum class Spared : std::uint8_t { none, other_allocators, all };

struct SettingsSearchOptions {
  std::vector<Bytes> capacities;  ///< By run, or empty if they are not known.
  std::vector<Shortlist> shortlists;
  std::size_t jobs = 1;
  Progress progress;
  bool has_expandable = true;  ///< Otherwise the job's PyTorch lacks expandable segments, and none is stock.
  Spared spared = Spared::none;
};

/// Whether a setting that takes `seconds` in the driver should give way to one that takes `least`.
bool is_much_slower(double seconds, double least);

/// Fills in `needs` and the indices into it. Invalid candidates, and those alike, are left out. The baseline and
/// what the job can have of `plain_torch` always take part. Throws what replaying the baseline throws.
void search_settings(const Demand& demand, const Settings& baseline, const std::vector<Spec>& candidates,
                     const SettingsSearchOptions& options, Advice& advice);

}  // namespace mapsim
