// Measures this node's GPU for a machine file.
#pragma once

#include <cstdint>
#include <string>

#include "core/progress.hpp"

namespace mapsim::capture {

/// The machine file's text. Throws InputError if there is no GPU, or no CUDA Toolkit was at hand for the build.
std::string calibrate(std::int32_t device, const Progress& progress);

}  // namespace mapsim::capture
