#include "sim/device/lazy_memory.hpp"

#include <sys/mman.h>

#include "core/fail.hpp"
#include "core/units.hpp"

namespace mapsim::warps {

LazyMemory::LazyMemory(std::size_t bytes)
    : data_{static_cast<char*>(
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))},
      bytes_{bytes} {
  if (data_ == MAP_FAILED) {
    fail(
        "the system refuses {} of addresses, of which few would be used; raise ulimit -v, or lower --heap or --threads",
        format_size({bytes}));
  }
  madvise(data_, bytes, MADV_NOHUGEPAGE);
}

LazyMemory::~LazyMemory() { munmap(data_, bytes_); }

}  // namespace mapsim::warps
