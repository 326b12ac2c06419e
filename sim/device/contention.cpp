#include "sim/device/contention.hpp"

namespace mapsim::warps {
namespace {

// Without a cache there are still the queues to keep.
constexpr std::uint64_t fewest_sectors = 4096;
constexpr std::uint64_t most_sectors = 1U << 25U;

}  // namespace

Contention::Contention(const Chip& chip)
    : cycle_{chip.cores.cycle},
      miss_{chip.latency},
      hit_{chip.cores.cache == 0_B ? chip.latency : std::min(chip.cores.cache_latency, chip.latency)},
      bandwidth_{chip.bandwidth},
      index_bits_{device::highest_bit(std::clamp(chip.cores.cache.count / sector_bytes, fewest_sectors, most_sectors))},
      memory_{sizeof(Sector) << index_bits_},
      sectors_{reinterpret_cast<Sector*>(memory_.data())},
      ports_(chip.cores.count) {}

double Contention::seconds_to_write(std::span<const device::Errand> errands, std::uint64_t heap_start) const {
  struct Burst {
    std::uint64_t tag;
    std::uint64_t written;
  };
  const LazyMemory memory{sizeof(Burst) << (index_bits_ - 1)};
  auto* const cached = reinterpret_cast<Burst*>(memory.data());
  std::uint64_t bytes = 0;
  for (const device::Errand& errand : errands) {
    if (errand.block == 0) continue;
    bytes += sizeof(device::Errand) + std::uint64_t{errand.held} / 4 * 8;  // Each thread reads its block and place.
    const std::uint64_t end = errand.block - heap_start + errand.held;
    for (std::uint64_t at = errand.block - heap_start; at < end;) {
      const std::uint64_t tag = at / burst_bytes + 1;
      Burst& burst = cached[index_of(tag) % device::bit(index_bits_ - 1)];
      if (burst.tag != tag) {
        burst = {tag, 0};
        bytes += 2 * burst_bytes;
      }
      const std::uint64_t next = std::min(end, tag * burst_bytes);
      burst.written += next - at;
      if (burst.written == burst_bytes) bytes -= burst_bytes;
      at = next;
    }
  }
  return 2 * miss_ + static_cast<double>(bytes) / bandwidth_;
}

}  // namespace mapsim::warps
