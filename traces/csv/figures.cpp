#include "traces/csv/figures.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace mapsim::csv {
namespace {

char other_mark(char mark) { return mark == ',' ? '.' : ','; }

/// The decimal mark that the text alone proves, or 0.
char proven_mark(std::string_view text) {
  const std::size_t last = text.find_last_of(".,");
  if (last == std::string_view::npos) return 0;
  if (text.find(text[last]) != last) return other_mark(text[last]);
  const bool may_part_thousands = last >= 1 && last <= 3 && text.front() != '0' && text.size() == last + 4 &&
                                  parse_whole(text.substr(0, last)) && parse_whole(text.substr(last + 1));
  return may_part_thousands ? '\0' : text[last];
}

/// India parts all but the last three digits in twos.
std::string without_groups(const std::string& whole) {
  const std::size_t first = whole.find_first_not_of("0123456789");
  if (first == std::string::npos || first == 0 || first > 3 ||
      std::string_view{",. '_"}.find(whole[first]) == std::string::npos)
    return whole;
  for (std::size_t at = first; at < whole.size();) {
    const std::size_t next = std::min(whole.find(whole[first], at + 1), whole.size());
    if (next - at != 4 && (next - at != 3 || next == whole.size())) return whole;
    at = next;
  }
  std::string digits = whole;
  std::erase(digits, whole[first]);
  return digits;
}

}  // namespace

char decimal_mark_of(std::span<const std::string_view> figures) {
  // A sheet leaves a number that is foreign to its locale as it was, so only one with groups is sure to be its own.
  char mark = 0;
  for (const std::string_view figure : figures) {
    if (std::ranges::count_if(figure, [](char c) { return c == '.' || c == ','; }) > 1) return proven_mark(figure);
    if (mark == 0) mark = proven_mark(figure);
  }
  return mark;
}

std::string plain_figure(std::string_view text, char decimal_mark, bool is_whole) {
  std::string figure = with_plain_spaces(text);
  for (std::size_t at = 0; (at = figure.find("’", at)) != std::string::npos;) figure.replace(at, sizeof "’" - 1, "'");
  const std::size_t last = figure.find_last_of(".,");
  if (last == std::string::npos) return without_groups(figure);
  char mark = proven_mark(figure);
  if (mark == 0) mark = decimal_mark;
  if (mark == 0) mark = is_whole ? other_mark(figure[last]) : figure[last];
  if (figure[last] != mark) return without_groups(figure);
  const bool has_fraction = figure.find_first_not_of('0', last + 1) != std::string::npos || last == 0;
  return without_groups(figure.substr(0, last)) + (has_fraction ? "." + figure.substr(last + 1) : "");
}

}  // namespace mapsim::csv
