#include "sim/machine/world.hpp"

namespace mapsim {

World::World(const Machine& on, const std::vector<Bytes>& page_sizes, const Settings& policy, Timeline* watcher,
             TimeUnit unit)
    : machine{on},
      fabric{on},
      engine{fabric.network()},
      table{page_sizes, usable_capacities(on)},
      mapping{Registry<Mapping>::global().find(policy.spec().name).make(table, policy)},
      grain{mapping->grain()},
      timeline{watcher},
      time_unit{unit} {
  if (timeline != nullptr) timeline->start(time_unit);
  for (const Bytes capacity : usable_capacities(on)) fills.push_back({usable(capacity)});
  observe();
}

Bytes World::usable(Bytes capacity) const {
  const Bytes frame = capacity < 64_MiB ? grain : std::min(table.sizes().back(), 2_MiB);
  return round_down(capacity, std::max(grain, frame));
}

void World::observe() {
  peak_spilled = std::max(peak_spilled, spilled);
  for (std::size_t memory = 0; memory < fills.size(); ++memory) {
    Fill& fill = fills[memory];
    if (std::exchange(fill.shown, fill.used) == fill.used) continue;
    fill.peak = std::max(fill.peak, fill.used);
    if (table.frames(memory).free() >= fill.capacity / 100)
      fill.fragmentation = std::max(fill.fragmentation, table.frames(memory).fragmentation());
    if (timeline != nullptr)
      timeline->occupancy(memory, fill.used,
                          time_unit == TimeUnit::seconds ? engine.now() : static_cast<double>(event));
  }
}

}  // namespace mapsim
