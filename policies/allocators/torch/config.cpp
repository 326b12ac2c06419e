#include "policies/allocators/torch/config.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim::torch {
namespace {

std::uint64_t power_of_two(std::string_view text, bool zero_allowed) {
  constexpr std::uint64_t most = std::uint64_t{1} << 40U;
  const auto number = parse_whole(trim(text));
  if (!number || *number > most || !(std::has_single_bit(*number) || (zero_allowed && *number == 0))) {
    fail("{} in roundup_power2_divisions is not a power of two; write one, as in 4, or a list such as [64:2,256:4,>:8]",
         in_quotes(text));
  }
  return *number;
}

}  // namespace

Divisions parse_divisions(std::string_view text) {
  Divisions divisions{};
  if (!text.starts_with('[') || !text.ends_with(']')) {
    divisions.fill(power_of_two(text, true));
    return divisions;
  }
  std::string_view rest = trim(text.substr(1, text.size() - 2));
  std::size_t last = 0;
  bool is_first = true;
  while (!rest.empty()) {
    const std::string_view item = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(item.size() + 1, rest.size()));
    const auto colon = item.find(':');
    if (colon == std::string_view::npos) {
      fail("{} in roundup_power2_divisions has no colon; write MiB:divisions, as in [64:2,256:4,>:8]", in_quotes(item));
    }
    const std::uint64_t parts = power_of_two(item.substr(colon + 1), true);
    if (trim(item.substr(0, colon)) == ">") {
      std::fill(divisions.begin() + last + 1, divisions.end(), parts);
      continue;
    }
    const auto doublings = static_cast<std::size_t>(std::countr_zero(power_of_two(item.substr(0, colon), false)));
    last = std::min(doublings, divisions.size() - 1);
    std::fill(divisions.begin() + (is_first ? 0 : last), divisions.begin() + last + 1, parts);
    is_first = false;
  }
  return divisions;
}

}  // namespace mapsim::torch
