// The parameters that several workloads have, and their source of chance.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "traces/workloads/workload.hpp"

namespace mapsim::workloads {

using Count = Parameter<std::int64_t>;
using Real = Parameter<double>;
using Choice = Parameter<std::string>;

inline const Count seed{"seed", 1, {0, std::int64_t{1} << 62U}, "The same seed gives the same trace"};
inline const Real tflops{
    "tflops", 0, {0.001, 1e6}, "The GPU's rate in matrix products; 0 is an H200's at this precision"};
inline const Real terabytes{"bandwidth", 3.9, {0.001, 1e6}, "Of the GPU's memory, in TB/s"};

/// An H200's rates are what its matrix products reached in training (docs/workloads.md).
inline Roofline roofline_of(const Settings& settings, bool is_16_bit) {
  return {(settings[tflops] != 0 ? settings[tflops]
           : is_16_bit           ? 750
                                 : 49) *
              1e12,
          settings[terabytes] * 1e12, settings[tflops] != 0 ? "" : "NVIDIA H200"};
}

inline double real(const Settings& settings, const Count& count) { return static_cast<double>(settings[count]); }
inline double real(const Settings& settings, const Parameter<Bytes>& size) {
  return static_cast<double>(settings[size].count);
}

/// The standard fixes the engine's numbers but not those of its distributions, so these are spelled out.
class Chance {
 public:
  explicit Chance(const Settings& settings) : engine_{static_cast<std::uint64_t>(settings[seed])} {}
  explicit Chance(std::uint64_t start) : engine_{start} {}

  /// From 0, below 1.
  double uniform() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(below(static_cast<std::uint64_t>(most - least) + 1));
  }
  double exponential(double mean) { return -mean * std::log(1 - uniform()); }

  double log_normal(double mean, double sigma) {
    const double radius = std::sqrt(exponential(2));
    return mean * std::exp(sigma * radius * std::cos(2 * std::numbers::pi * uniform()) - sigma * sigma / 2);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace mapsim::workloads
