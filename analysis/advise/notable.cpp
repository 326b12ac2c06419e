// Which of the searched settings a short table shows.
#include <algorithm>
#include <set>

#include "analysis/advise/advice.hpp"

namespace mapsim {

std::vector<std::size_t> notable_needs(const Advice& advice) {
  constexpr std::size_t most_others = 3;
  const std::set<std::size_t> named{advice.baseline,
                                    advice.best,
                                    advice.advised,
                                    advice.passed_over.value_or(advice.best),
                                    advice.flusher ? advice.flusher->first : advice.best,
                                    advice.torch,
                                    advice.without_expandable,
                                    advice.quickest.value_or(advice.best)};
  const std::string& own = advice.needs[advice.baseline].allocator.name;
  std::set<std::string> kinds;
  std::set<std::string> others;
  std::vector<std::size_t> notable;
  for (std::size_t i = 0; i < advice.needs.size(); ++i) {
    const Spec& spec = advice.needs[i].allocator;
    std::string kind;
    for (const Spec::Setting& setting : spec.settings) kind += setting.key + ",";
    const bool is_new =
        spec.name == own ? kinds.insert(kind).second : others.size() < most_others && others.insert(spec.name).second;
    const bool was_asked_for = advice.needs[i].was_asked_for || std::ranges::count(advice.shortlisted, i) != 0;
    if (is_new || named.contains(i) || was_asked_for) notable.push_back(i);
  }
  return notable;
}

}  // namespace mapsim
