// Large weights on the host take no time and no memory in a dry run. Their random fills are skipped, and so is what
// copies or scales them afterwards. Pages that nobody touches cost nothing, and read as zeros.
#pragma once

#include "capture/observer/call.hpp"

namespace mapsim::observer {

/// _mapsim_hook/dry/weights.py has the numbers of the files.
enum class HostContents : std::uint8_t {
  ordinary,
  other_file,  ///< Mapped. Copies from it into parameters are skipped.
  model_file,  ///< Mapped, and named as a model's weights are. All its large copies are skipped.
  blank,       ///< Zeros, in place of what was skipped.
};

void spare_host_weights();
void set_host_contents(c10::StorageImpl& storage, HostContents contents);

/// Lists a guess if an operator on the CPU has computed from blank memory.
void watch_host_operator(const Call& call, const std::vector<c10::IValue>& results);

}  // namespace mapsim::observer
