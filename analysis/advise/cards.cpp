#include "analysis/advise/cards.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "models/machine/load.hpp"
#include "models/machine/routes.hpp"

namespace mapsim {

Card card_of(const Machine& machine) {
  const std::vector<NodeId> gpus = machine.gpus();
  if (gpus.empty()) fail("{} has no GPU; name a machine with one, or give --capacity", in_quotes(machine.name));
  const Processor& gpu = machine.processors[gpus.front()];
  const Memory& nearest = machine.memories[memories_of(machine, gpus.front()).front().memory];
  return {machine.name, std::min(nearest.capacity, max_size), gpu.context, gpu.driver};
}

const std::vector<Card>& preset_cards() {
  static const std::vector<Card> cards = [] {
    std::vector<std::pair<Card, double>> priced;
    std::set<std::string> models;
    for (const std::string& name : preset_names()) {  // A plain machine sorts before those that extend it.
      if (name == "titan-v") continue;                // It is there to repeat published results, not to be advised.
      const Machine machine = load_machine(name);
      const Processor& gpu = machine.processors[machine.gpus().front()];
      if (models.insert(gpu.model).second) priced.emplace_back(card_of(machine), gpu.price);
    }
    std::ranges::stable_sort(priced, {}, [](const auto& card) { return std::pair{card.first.memory, card.second}; });
    std::vector<Card> sorted(priced.size());
    std::ranges::transform(priced, sorted.begin(), [](const auto& card) { return card.first; });
    return sorted;
  }();
  return cards;
}

}  // namespace mapsim
