// What compares the setups of a sweep across its traces: the league table, and the cheapest machine that is fast
// enough.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/sweep/ranking.hpp"

namespace mapsim::sweep {

/// What to make of the rows.
struct Questions {
  enum class League : std::uint8_t { never, of_several_traces, always };

  std::string baseline;
  std::optional<double> max_slowdown;  ///< As a share.
  League league = League::always;      ///< `max_slowdown` brings it too.

  /// Throws InputError if such rows cannot answer them.
  void check(bool has_machines) const;
};

/// `10%`, `0.1` or `1.1x`. Throws InputError.
double slowdown_of(std::string_view text);

struct Standings {
  /// With what ranking.hpp adds. With `max_slowdown`, also `slowdown`, and `cheapest` for the rows of that setup.
  std::vector<Json> rows;
  TraceGroups traces;
  std::vector<Json> league;  ///< A record for each setup, the best first; docs/sweep.md has the keys.
  Json cheapest;             ///< One of those, or null.
  std::vector<std::string> notes;
};

/// Throws InputError.
Standings standings_of(std::vector<Json> rows, const Questions& questions);

}  // namespace mapsim::sweep
