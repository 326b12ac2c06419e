#include "policies/allocators/torch/config.hpp"

#include "core/fail.hpp"
#include "core/lists.hpp"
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

RangeLimit RangeLimit::parse(std::string_view key, std::string_view text) {
  const bool in_gib = text.ends_with('G') || text.ends_with('g');
  const auto amount = parse_real(trim(text.substr(0, text.size() - (in_gib ? 1 : 0))));
  if (!amount || !(*amount > 0))
    fail("{} cannot be {}; give a share of the card, as in 0.5, or GiB, as in 40G", key, in_quotes(text));
  return {*amount, !in_gib};
}

void check_range_limits(std::string_view key, std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']'))
    fail("{} cannot be {}; give a list, as in [serving:0.25,copy:2G]", key, in_quotes(text));
  for (const std::string_view item : split_outside_brackets(text.substr(1, text.size() - 2))) {
    if (item.empty()) continue;
    const auto colon = item.find(':');
    if (colon == std::string_view::npos)
      fail("{} in {} has no colon; write class:limit, as in [serving:0.25,copy:2G]", in_quotes(item), key);
    RangeLimit::parse(key, item.substr(colon + 1));
  }
}

Bytes Config::range_size(Bytes total, bool small) const {
  const Bytes whole = total + total / 8;
  const double limit = range_limit.amount * static_cast<double>((range_limit.is_share ? total : 1_GiB).count);
  const bool is_whole =
      (range_limit.is_share && range_limit.amount >= 1.125) || limit >= static_cast<double>(whole.count);
  return round_up(std::max(is_whole ? whole : Bytes{static_cast<std::uint64_t>(limit)}, 1_B), page(small));
}

Bytes Config::card_for(Bytes range) const {
  if (!range_limit.is_share || range_limit.amount >= 1.125) return range / 9 * 8;
  const double card = static_cast<double>(range.count) / range_limit.amount;
  return {static_cast<std::uint64_t>(std::min(card, static_cast<double>(max_size.count)))};
}

}  // namespace mapsim::torch
