// Zeros that take real memory only where they are touched.
#pragma once

#include <cstddef>

namespace mapsim::warps {

class LazyMemory {
 public:
  /// Throws InputError if the system refuses the addresses.
  explicit LazyMemory(std::size_t bytes);
  LazyMemory(const LazyMemory&) = delete;
  LazyMemory& operator=(const LazyMemory&) = delete;
  ~LazyMemory();

  [[nodiscard]] char* data() const { return data_; }

 private:
  char* data_;
  std::size_t bytes_;
};

}  // namespace mapsim::warps
