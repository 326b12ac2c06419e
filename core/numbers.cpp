#include "core/numbers.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim {
namespace {

__extension__ using Wide = unsigned __int128;

constexpr std::uint64_t largest_exponent = 9999;

/// Whether `digits` is like 1,048,576, or 10,48,576 as in India, with `mark` for the comma.
bool is_grouped(std::string_view digits, char mark) {
  const std::size_t first = digits.find(mark);
  if (first == 0 || first > 3 || digits.front() == '0') return false;
  const std::size_t step = digits.size() > first + 4 && digits[first + 3] == mark ? 3 : 4;
  if (digits.size() < first + 4 || (digits.size() - first - 4) % step != 0) return false;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    const bool is_mark = i >= first && i + 4 <= digits.size() && (i - first) % step == 0;
    if (is_mark ? digits[i] != mark : !is_digit(digits[i])) return false;
  }
  return true;
}

/// Takes the digits and the marks between them. False if the marks fit no custom.
bool take_digits(std::string_view written, Number& number) {
  std::size_t point = written.find_last_of(".,");
  if (point != std::string_view::npos && written.find(written[point]) != point) point = std::string_view::npos;
  const std::string_view whole = written.substr(0, point);
  const std::string_view fraction = point == std::string_view::npos ? "" : written.substr(point + 1);
  const auto* const mark = std::ranges::find_if_not(whole, is_digit);
  if (mark != whole.end()) {
    // As in Python and TOML, underscores may stand between any digits.
    const bool has_underscores = whole.find_first_not_of("0123456789_") == std::string_view::npos &&
                                 is_digit(whole.front()) && is_digit(whole.back());
    if (!has_underscores && !is_grouped(whole, *mark)) return false;
    number.thousands_mark = *mark;
  } else if (point != std::string_view::npos && is_grouped(written, written[point])) {
    number.lone_mark = written[point];
  }
  if (!std::ranges::all_of(fraction, is_digit) || fraction.size() > largest_exponent) return false;
  std::ranges::copy_if(written, std::back_inserter(number.digits), is_digit);
  number.exponent = -static_cast<int>(fraction.size());
  return !number.digits.empty();
}

/// Takes an exponent such as `e9` or `E+09` off the front of `rest`.
void take_exponent(std::string_view& rest, Number& number) {
  if (rest.size() < 2 || (rest[0] != 'e' && rest[0] != 'E')) return;
  const std::size_t begin = rest[1] == '+' || rest[1] == '-' ? 2 : 1;
  const std::size_t end = std::min(rest.find_first_not_of("0123456789", begin), rest.size());
  if (begin == end) return;
  const std::uint64_t written = parse_whole(rest.substr(begin, end - begin)).value_or(largest_exponent);
  const auto power = static_cast<int>(std::min(written, largest_exponent));
  const bool had_fraction = number.exponent < 0;
  number.exponent += rest[1] == '-' ? -power : power;
  number.is_rounded = rest.starts_with("E+") && end - begin == 2 && had_fraction && number.exponent > 0;
  number.lone_mark = 0;  // Nobody marks thousands before an exponent.
  rest.remove_prefix(end);
}

std::optional<double> scaled(std::string_view text, std::optional<double> (*factor_of)(std::string_view)) {
  if (const auto plain = parse_real(text)) return plain;
  const auto number = Number::read(text);
  if (!number) return std::nullopt;
  const auto factor = number->unit.empty() ? 1 : factor_of(number->unit);
  const auto value = factor ? unambiguous_real(*number, text) : std::nullopt;
  return factor && value ? std::optional{*value * *factor} : std::nullopt;
}

}  // namespace

std::optional<Number> Number::read(std::string_view text) {
  std::string spaced = with_plain_spaces(text);
  constexpr std::string_view curly = "\u2019";  // Swiss spreadsheets mark thousands with it.
  for (std::size_t at = 0; (at = spaced.find(curly, at)) != std::string::npos && at < 64;)
    spaced.replace(at, curly.size(), "'");
  std::string_view rest = trim(spaced);
  Number number;
  number.is_negative = rest.starts_with('-');
  if (number.is_negative || rest.starts_with('+')) rest.remove_prefix(1);
  const std::string_view written = trim(rest.substr(0, rest.find_first_not_of("0123456789.,_' ")));
  if (rest.starts_with(' ') || !take_digits(written, number)) return std::nullopt;
  rest.remove_prefix(written.size());
  take_exponent(rest, number);
  number.unit = trim(rest);
  return number;
}

bool Number::has_digits_below(int places) const {
  const std::size_t last = digits.find_last_not_of('0');
  return last != std::string::npos && digits.size() - last <= static_cast<std::size_t>(places);
}

std::optional<std::uint64_t> Number::whole() const {
  if (lone_mark != 0) return lone_mark == '.' && !has_fraction() ? std::nullopt : parse_whole(digits);
  return has_fraction() ? std::nullopt : times(1);
}

std::optional<std::uint64_t> Number::times(std::uint64_t factor) const {
  constexpr Wide most = std::numeric_limits<std::uint64_t>::max();
  Wide value = 0;
  int power = exponent + static_cast<int>(digits.size());
  // Digits that do not fit 64 bits are too small to matter, or else the result does not fit either.
  for (std::size_t i = 0; i < digits.size() && value * 10 + static_cast<unsigned>(digits[i] - '0') <= most; ++i) {
    value = value * 10 + static_cast<unsigned>(digits[i] - '0');
    --power;
  }
  value *= factor;
  for (; power > 0 && value <= most; --power) value *= 10;
  for (; power < 0; ++power) value = (value + (power == -1 ? 5 : 0)) / 10;
  return value <= most ? std::optional{static_cast<std::uint64_t>(value)} : std::nullopt;
}

std::optional<double> Number::real() const {
  return parse_real(fmt::format("{}{}e{}", is_negative ? "-" : "", digits, exponent));
}

void fail_ambiguous(std::string_view text, char mark) {
  fail("{} is ambiguous: '{}' may mark decimals or thousands; write it without", in_quotes(text), mark);
}

std::optional<std::uint64_t> parse_count(std::string_view text) {
  if (const auto plain = parse_whole(text)) return plain;
  const auto number = Number::read(text);
  if (!number || number->is_negative || !number->unit.empty() || number->lone_mark == '.' || number->is_rounded)
    return std::nullopt;
  return number->whole();
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  text = trim(text);
  const bool is_negative = text.size() > 1 && text[0] == '-' && is_digit(text[1]);
  const auto count = parse_count(text.substr(is_negative ? 1 : 0));
  if (!count || *count > std::numeric_limits<std::int64_t>::max()) return std::nullopt;
  return static_cast<std::int64_t>(*count) * (is_negative ? -1 : 1);
}

std::optional<double> parse_number(std::string_view text) {
  return scaled(text, [](std::string_view) { return std::optional<double>{}; });
}

std::optional<double> parse_share(std::string_view text) {
  text = trim(text);
  if (!text.ends_with('%')) return parse_number(text);
  const auto percent = parse_number(text.substr(0, text.size() - 1));
  return percent ? std::optional{*percent / 100} : std::nullopt;
}

std::optional<double> parse_seconds(std::string_view text) { return scaled(text, seconds_in); }

std::optional<double> unambiguous_real(const Number& number, std::string_view text) {
  if (number.lone_mark == ',') fail_ambiguous(text, ',');
  return number.real();
}

std::optional<double> seconds_in(std::string_view unit) {
  // Micro is the only prefix beyond ASCII, and there are several signs for it.
  if (utf8_length(unit) > 1 && unit.substr(utf8_length(unit)) == "s") return 1e-6;
  constexpr double day = 86'400;
  using Unit = std::pair<std::string_view, double>;
  constexpr std::array<Unit, 14> units{{{"ps", 1e-12},
                                        {"ns", 1e-9},
                                        {"us", 1e-6},
                                        {"ms", 1e-3},
                                        {"s", 1},
                                        {"sec", 1},
                                        {"second", 1},
                                        {"seconds", 1},
                                        {"min", 60},
                                        {"h", 3600},
                                        {"day", day},
                                        {"days", day},
                                        {"year", 365 * day},
                                        {"years", 365 * day}}};
  const auto* const found = std::ranges::find(units, lower_case(unit), &Unit::first);
  return found == units.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace mapsim
