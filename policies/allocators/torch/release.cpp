#include "policies/allocators/torch/release.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim::torch {
namespace {

/// Removes the digits at the front of `text`, and returns their number.
std::optional<std::uint64_t> take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return parse_whole(digits);
}

}  // namespace

Release Release::parse(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "latest") return latest_release;
  std::string_view rest = word;
  if (rest.starts_with('v')) rest.remove_prefix(1);
  const auto first = take_number(rest);
  const bool has_dot = rest.starts_with('.');
  rest.remove_prefix(has_dot ? 1 : 0);
  const auto second = take_number(rest);
  if (!first || !has_dot || !second || !(rest.empty() || std::string_view{".+-abr"}.find(rest.front()) != rest.npos)) {
    fail("release cannot be {}; give what torch.__version__ says, as in 2.12 or 2.12.1+cu130, or latest",
         in_quotes(text));
  }
  const Release release{*first, *second};
  if (release < earliest_release || (release.major == last_before_2.major && release > last_before_2)) {
    fail("release cannot be {}, since no such PyTorch has this allocator; give {} to {}, or 2.0 or later",
         in_quotes(text), earliest_release.text(), last_before_2.text());
  }
  return release;
}

std::string Release::text() const { return fmt::format("{}.{}", major, minor); }

Release first_with_key(std::string_view key) {
  // From 2.11 on, these were read from the releases' libraries. The first two follow from the dates of their changes.
  constexpr std::array<std::pair<std::string_view, Release>, 9> firsts{{
      {"expandable_segments", {2, 1}},
      {"max_non_split_rounding_mb", {2, 6}},
      {"large_segment_size_mb", {2, 11}},
      {"throw_on_cudamalloc_oom", {2, 12}},
      {"pinned_free_catch_all", {2, 12}},
      {"pinned_max_round_threshold_mb", {2, 13}},
      {"pinned_max_cached_size_mb", {2, 13}},
      {"expandable_segments_reserve", {2, 15}},
      {"expandable_segments_reserve_by_class", {2, 15}},
  }};
  const auto* const found = std::ranges::find(firsts, key, &std::pair<std::string_view, Release>::first);
  return found == firsts.end() ? Release{} : found->second;
}

Release first_with_keys(const Spec& spec) {
  Release first;
  for (const Spec::Setting& setting : spec.settings) first = std::max(first, first_with_key(setting.key));
  return first;
}

bool is_conf_key(std::string_view key) {
  constexpr std::array<std::string_view, 5> own{"release", "tie_break", "expandable_private_pools", "padding",
                                                "switches"};
  return std::ranges::find(own, key) == own.end();
}

}  // namespace mapsim::torch
