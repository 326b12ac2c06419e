// What `--steps` names, and a file cut down to that.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "traces/trace_file.hpp"

namespace mapsim {

/// As a slice in Python: half-open, from 0, and from the end if negative.
struct StepRange {
  static constexpr std::int64_t no_end = std::int64_t{1} << 62U;

  std::int64_t begin = 0;
  std::int64_t end = no_end;

  /// Reads `2:5`, `2:`, `:5`, `-2:`, or `3` for one step. Throws InputError.
  static StepRange parse(std::string_view text);
};

/// Cuts each run to its own steps, and drops those that have none in the range. Throws InputError if that is so for the
/// run that `device` selects. A range that goes past the last step reaches the end of the trace.
void keep_steps(TraceFile& file, const StepRange& range, std::optional<std::int32_t> device);

}  // namespace mapsim
