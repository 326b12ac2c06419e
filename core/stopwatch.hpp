// Time on the wall, as opposed to simulated time.
#pragma once

#include <chrono>

namespace mapsim {

/// Runs from the moment when it is made.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>{Clock::now() - began_}.count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point began_ = Clock::now();
};

}  // namespace mapsim
