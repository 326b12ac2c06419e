// Device memory is one mapping whose pages stay untouched, and so cost nothing, until a small tensor is computed there.
#pragma once

#include "capture/stand_in/state.hpp"

namespace mapsim::stand_in {

/// As cudaMalloc. Returns its status.
int allocate(std::uint64_t& address, std::uint64_t size);
void release(std::uint64_t address);

/// Makes memory read as zeros, without touching its whole pages.
void blank(void* address, std::size_t size);

}  // namespace mapsim::stand_in
