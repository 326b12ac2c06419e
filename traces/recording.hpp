// What the GPU, or a simulation, answered to a Trace. No policy or model reads it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/layout.hpp"
#include "traces/trace.hpp"

namespace mapsim {

/// These numbers are stored in files.
enum class SegmentAction : std::uint8_t { alloc = 0, free = 1, map = 2, unmap = 3 };

/// A change of the reserved memory.
struct SegmentEvent {
  std::uint32_t event = 0;  ///< The trace event that it served. A release that serves a request is a retry.
  SegmentAction action{};
  Stream stream{};
  Pool pool{};
  StackId stack{};
  VirtualAddress address;
  Bytes size;
  std::int64_t time = 0;

  [[nodiscard]] bool releases() const { return action == SegmentAction::free || action == SegmentAction::unmap; }
  [[nodiscard]] Bytes applied_to(Bytes reserved) const {
    return releases() ? reserved - std::min(size, reserved) : reserved + size;
  }
};

/// The out-of-memory that answered an `attempt`.
struct Failure {
  std::uint32_t event = 0;
  Bytes device_free;  ///< What the driver had left.
};

/// A place where the file disagrees with itself.
struct Contradiction {
  std::uint32_t event = 0;
  TextId text{};
};

struct Recording {
  std::string allocator;  ///< A SPEC.
  Layout start;           ///< It may lack blocks if there are contradictions.
  std::optional<Layout> end;
  std::vector<VirtualAddress> addresses;      ///< By buffer; 0 for one that got no memory.
  std::vector<SegmentEvent> segment_events;   ///< By event. Those after the last event name the one that would follow.
  std::vector<Failure> failures;              ///< By event.
  std::vector<Contradiction> contradictions;  ///< By event.
  std::vector<std::uint32_t> entries;         ///< Empty, or by event: its index in the history that it was read from.

  /// Read after each event.
  [[nodiscard]] Bytes peak_reserved() const;
  [[nodiscard]] Bytes reserved_after(std::size_t event) const;
  /// How many requests made the allocator give memory back.
  [[nodiscard]] std::size_t retries(const Trace& trace) const;
};

/// Checks that the recording can belong to the sealed `trace`. Throws InputError.
void check(const Recording& recording, const Trace& trace, const Symbols& symbols);

}  // namespace mapsim
