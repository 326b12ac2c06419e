// What compares the rows of a sweep within each trace: places, the Pareto front, and ratios to a baseline.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/sweep/timing.hpp"

namespace mapsim::sweep {

/// `seconds` if it is timed on a machine, else `driver_seconds`.
double time_of(const Json& row);
/// The row with `more` at its end, in place of any members of those names.
Json extended(Json row, const Json::Members& more);

/// The places of each trace's rows, with the traces in the order in which they first appear.
using TraceGroups = std::vector<std::vector<std::size_t>>;
TraceGroups by_trace(std::span<const Json> rows);

/// Adds `place`, from 1, or null unless the row fits and its trace's timing is comparable: by reserved memory and then
/// driver time, or if it is timed by time, cost and memory. Equal rows share a place. Adds `pareto`: whether no other
/// row of its trace is better in memory, time or cost and worse in none.
std::vector<Json> with_ranks(std::vector<Json> rows);
std::vector<Json> with_ranks(std::vector<Json> rows, const TraceGroups& traces);

/// The key of a setup under which some row has this policy or machine. Throws InputError if none has.
std::string axis_of(std::span<const Json> rows, const std::string& baseline);
/// Adds `baseline`: null if there is no row of the same trace and setup but for `baseline`, which is a policy or a
/// machine. Else its `case` and `key`, whether it `fits`, and the ratios `peak_reserved` and `time`, which are null
/// unless both fit. `time` also needs a place. Throws InputError if no row has that baseline.
std::vector<Json> with_ratios(std::vector<Json> rows, const std::string& baseline);

}  // namespace mapsim::sweep
