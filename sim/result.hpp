// The outcome of one replay.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace mapsim {

struct OutOfMemory {
  /// Counts from 0. If the blocks that are live at the start do not fit, it is 0.
  std::uint64_t event = 0;
  Bytes size;
};

/// Requested is what the program asked for, allocated the blocks that it got, reserved what was taken from the driver.
/// Peaks are read after each event.
struct Result {
  std::string allocator;             ///< The SPEC that ran.
  std::optional<Bytes> capacity;     ///< Nothing means no limit.
  bool from_recorded_start = false;  ///< It took over the recorded segments, and did not start empty.
  std::uint64_t events = 0;          ///< Replayed to their end.
  std::uint64_t allocations = 0;     ///< Made during those events.
  Bytes peak_requested;
  Bytes peak_allocated;
  Bytes peak_reserved;
  Bytes final_reserved;
  std::uint64_t driver_allocs = 0;
  std::uint64_t driver_frees = 0;
  double driver_seconds = 0;
  std::optional<OutOfMemory> oom;
  double replay_seconds = 0;
  std::vector<std::string> notes;  ///< What was assumed.
  /// Every capacity from the one to the other gives this same replay, call for call.
  Bytes alike_from;
  Bytes alike_to;
  std::uint64_t cuda_calls = 0;    ///< Each malloc, free, create, map, set access, unmap and release.
  std::uint64_t stream_waits = 0;  ///< How often the allocator made one stream wait for another.
  std::uint64_t host_syncs = 0;    ///< And the host for a stream, apart from the wait inside cudaFree.
  std::uint64_t flushes = 0;       ///< The requests that were served only after cached memory was given back.

  [[nodiscard]] double fragmentation() const {
    if (peak_reserved == Bytes{}) return 0;
    return 1 - static_cast<double>(peak_requested.count) / static_cast<double>(peak_reserved.count);
  }
};

}  // namespace mapsim
