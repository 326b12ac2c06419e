// A machine's GPU as a job sees it: its nearest memory, less the CUDA context.
#pragma once

#include <string>
#include <vector>

#include "models/driver_costs.hpp"

namespace mapsim {

struct Machine;
struct Run;

struct Card {
  std::string name;
  Bytes memory;
  Bytes context;
  DriverCosts costs;

  [[nodiscard]] Bytes usable() const { return memory > context ? memory - context : 0_B; }
};

/// Of its first GPU. Throws InputError if it has none.
Card card_of(const Machine& machine);

/// Those of the table of cards: the smallest first, then the cheapest.
const std::vector<Card>& preset_cards();

/// With what the context, and any other process, took of the recorded card, if a capture saw more there.
Card with_seen_context(Card card, const Run& run);

}  // namespace mapsim
