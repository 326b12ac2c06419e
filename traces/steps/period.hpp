// Finds the loop of a program that has no marks, from its requests alone.
#pragma once

#include <cstdint>
#include <vector>

#include "traces/trace.hpp"

namespace mapsim {

/// The first event of each repeat, then the end of the last one. Empty if the requests do not repeat.
std::vector<std::uint32_t> periodic_bounds(const Trace& trace, const Symbols& symbols);

}  // namespace mapsim
