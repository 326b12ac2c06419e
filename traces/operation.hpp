// What a framework's operator computes, or exchanges with other ranks.
#pragma once

#include <cstdint>

namespace mapsim {

/// The format in which products are multiplied. These numbers are stored in files.
enum class Precision : std::uint8_t {
  unknown = 0,
  fp64 = 1,
  fp32 = 2,
  tf32 = 3,
  bf16 = 4,
  fp16 = 5,
  fp8 = 6,
  int8 = 7
};

/// These numbers are stored in files.
enum class Collective : std::uint8_t {
  none = 0,
  all_reduce = 1,
  all_gather = 2,
  reduce_scatter = 3,
  all_to_all = 4,
  broadcast = 5,
  reduce = 6,
  gather = 7,
  scatter = 8,
  send = 9,
  receive = 10,
};

/// The ranks `first`, `first + stride` and so on. A stride of 0 stands for ranks that are not evenly spaced.
struct RankGroup {
  std::uint32_t size = 0;
  std::uint32_t first = 0;
  std::uint32_t stride = 0;
};

}  // namespace mapsim
