#pragma once

#include <cstdint>

#include "capture/raw/thread_log.hpp"

namespace mapsim::capture {

/// The caller's stack as a text of the log: a line of `module TAB symbol TAB offset` for each frame, innermost first.
/// The frames of the recorder, CUPTI and the driver are left out.
std::uint64_t intern_stack(ThreadLog& log);

}  // namespace mapsim::capture
