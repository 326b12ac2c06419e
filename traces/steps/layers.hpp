// Tells the layers of one pass from steps, since both repeat.
#pragma once

#include <cstdint>
#include <vector>

#include "traces/steps/steps.hpp"

namespace mapsim {

/// By stack: 0, or a number for the one pass that it lies deep inside: a module in a module, backward, or the
/// optimiser.
std::vector<std::uint64_t> passes_of(const Trace& trace, const Symbols& symbols);

/// The `repeats` of a period if they can be steps, and otherwise none.
Steps unless_layers(Steps repeats, const Trace& trace, const Symbols& symbols);

}  // namespace mapsim
