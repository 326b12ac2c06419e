#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace mapsim::capture {

/// The rank that torchrun, MPI or Slurm gave this process, or -1. Only the number is kept.
inline std::int32_t rank_from_environment() {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    const char* value = std::getenv(name);
    const std::string_view text = value == nullptr ? "" : value;
    std::int32_t rank = -1;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), rank);
    if (parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size() && rank >= 0 && rank < 100'000'000)
      return rank;
  }
  return -1;
}

}  // namespace mapsim::capture
