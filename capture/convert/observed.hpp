// What the observer inside PyTorch saw: the allocator's history, operators, and the purposes of buffers.
#pragma once

#include <vector>

#include "capture/convert/raw_process.hpp"

namespace mapsim::capture {

/// Gives `process` its history, steps and operators from the observer's `records`, which are in order of time. Each
/// operator takes the place of the kernels that it launched. Throws InputError.
void take_observed(const std::vector<Call>& records, RawProcess& process, Symbols& symbols);

}  // namespace mapsim::capture
