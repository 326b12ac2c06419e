// How memory changes from step to step: it piles up, one batch is large, or neither.
#pragma once

#include "analysis/evidence/sites.hpp"
#include "analysis/explain/scene.hpp"

namespace mapsim {

Growth growth_of(const Trace& trace, const Steps& steps, const Scene& scene, Sites& sites);

/// One paragraph, with the trend first. Empty if there is nothing to say.
std::string describe_growth(const Explanation& found);

}  // namespace mapsim
