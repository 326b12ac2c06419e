// Finds the loop of a program that has no marks, from its requests alone.
#pragma once

#include <cstdint>
#include <vector>

#include "traces/trace.hpp"

namespace mapsim {

/// The first event of each step or repeat.
using Bounds = std::vector<std::uint32_t>;

/// The loops that may be the steps, the likeliest first. Each ends with the end of its last repeat.
std::vector<Bounds> periodic_bounds(const Trace& trace, const Symbols& symbols);

}  // namespace mapsim
