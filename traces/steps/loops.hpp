// The loops that a trace's requests run in, at any depth.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "traces/trace.hpp"

namespace mapsim {

using Indices = std::vector<std::uint32_t>;

/// A request, and what happens around it.
struct Asked {
  std::uint32_t event = 0;
  std::uint32_t buffer = 0;
  std::uint32_t frees = 0;  ///< Up to the next request.
  std::uint32_t age = 0;    ///< Of the first block that those free, in requests.
  Bytes before;             ///< What is live.
  Bytes after;
};

std::vector<Asked> requests_of(const Trace& trace);

struct Loop {
  Indices starts;     ///< Of requests; then the end.
  double cover = 0;   ///< The share of all requests that lie in repeats, leaving out the set-up.
  double misses = 0;  ///< The share of its requests that are unlike the repeat before.
};

/// `passes` has, by stack, 0 or a number for the one pass of a model that it lies deep inside. A loop within one such
/// pass is left out.
std::vector<Loop> loops_of(const Trace& trace, std::span<const Asked> requests, std::span<const std::uint64_t> passes);

/// The same by the requests' stacks alone, or without stacks by their sizes: what is freed does not count.
std::vector<Loop> loops_of_sites(const Trace& trace, std::span<const Asked> requests,
                                 std::span<const std::uint64_t> passes);

}  // namespace mapsim
