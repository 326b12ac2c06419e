// The three ways in which live data rises from step to step: a leak, garbage, and blocks that grow.
#pragma once

#include "analysis/evidence/sites.hpp"
#include "analysis/explain/explain.hpp"

namespace mapsim {

/// Fills in `leak`, `garbage` and `growing` from `growth.steps`, and may set `doubt`. Garbage is told by all the steps
/// of the trace, since a run may fail before the first collection.
void add_piles(Growth& growth, const Trace& trace, const Steps& steps, Sites& sites);

}  // namespace mapsim
