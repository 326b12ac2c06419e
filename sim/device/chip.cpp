#include "sim/device/chip.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "models/machine/routes.hpp"

namespace mapsim::warps {

Chip Chip::of(const Machine& machine) {
  if (machine.gpus().empty()) fail("the machine {} has no GPU; add a processor of that kind", in_quotes(machine.name));
  const NodeId gpu = machine.gpus().front();
  const Reach nearest = memories_of(machine, gpu).at(0);
  return {machine.processors[gpu].cores, machine.processors[gpu].launch, nearest.latency, nearest.bandwidth};
}

}  // namespace mapsim::warps
