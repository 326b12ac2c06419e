// Finds an optimiser's state by its sizes, in a trace whose stacks do not show it.
#pragma once

#include <optional>

#include "analysis/evidence/later_steps.hpp"

namespace mapsim {

/// Parameters are made before the first free, and stay. A gradient has its parameter's size, and so has each block of
/// state, which comes after it. `by_stacks` has what the stacks do tell. The result's `begin` is left at 0.
std::optional<StepToRepeat> purposes_by_size(const Trace& trace, const std::vector<Purpose>& by_stacks);

}  // namespace mapsim
