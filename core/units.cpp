#include "core/units.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim {
namespace {

__extension__ using Wide = unsigned __int128;

std::optional<std::uint64_t> unit_factor(std::string_view text) {
  const std::string unit = lower_case(text);
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes") return 1;
  const auto power = std::string_view{"kmgtp"}.find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "ib" || rest == "i" || rest == "b")) return {};
  std::uint64_t factor = 1;
  for (std::size_t i = 0; i <= power; ++i) factor *= rest == "b" ? 1000 : 1024;
  return factor;
}

/// Whether `digits` is like 1,048,576 with `mark` for the comma.
bool is_grouped(std::string_view digits, char mark) {
  const auto first = digits.find(mark);
  if (first == 0 || first > 3 || digits.front() == '0' || (digits.size() - first) % 4 != 0) return false;
  for (std::size_t i = first; i < digits.size(); ++i) {
    if ((i - first) % 4 == 0 ? digits[i] != mark : !is_digit(digits[i])) return false;
  }
  return true;
}

/// Drops thousands separators and makes the decimal mark a point. Refuses what could be read both ways.
std::string plain_digits(std::string digits, bool has_unit, std::string_view text) {
  const auto last = digits.find_last_of(".,");
  for (const char mark : {',', '.', ' ', '_', '\''}) {
    const bool has_fraction = last != std::string::npos && digits[last] != mark;
    if (!is_grouped(std::string_view{digits}.substr(0, has_fraction ? last : digits.size()), mark)) continue;
    const bool alone = !has_fraction && std::ranges::count(digits, mark) == 1;
    if (alone && mark == '.' && has_unit) break;  // 1.125 GiB
    if (alone && (mark == '.' ? digits.ends_with("000") : mark == ',' && has_unit)) {
      fail("the size {} is ambiguous: '{}' may mark decimals or thousands; write it without", in_quotes(text), mark);
    }
    std::erase(digits, mark);
    break;
  }
  std::ranges::replace(digits, ',', '.');
  return digits;
}

[[noreturn]] void not_a_size(std::string_view text) {
  fail("{} is not a size; write whole bytes (1048576) or a number with a unit (512 KiB, 1.5g, 80 GB)", in_quotes(text));
}

[[noreturn]] void too_large(std::string_view text) {
  fail("the size {} overflows the limit of {}; check its digits and its unit", in_quotes(text), format_size(max_size));
}

/// digits * 10^exponent
struct Decimal {
  Wide digits = 0;
  int exponent = 0;
};

Decimal read_decimal(std::string_view digits, std::string_view text) {
  constexpr Wide most_digits = Wide{1} << 72U;  // Times the largest unit, this still fits.
  Decimal number;
  bool fraction = false;
  if (std::ranges::none_of(digits, is_digit)) not_a_size(text);
  for (const char c : digits) {
    if (c == '.' && !fraction) {
      fraction = true;
    } else if (!is_digit(c)) {
      not_a_size(text);
    } else if (number.digits < most_digits && number.exponent > -30) {
      number.digits = number.digits * 10 + static_cast<unsigned>(c - '0');
      number.exponent -= fraction ? 1 : 0;
    } else if (!fraction) {
      too_large(text);
    }
  }
  return number;
}

/// Takes an exponent such as `e9` or `E+09` off the front of `rest`.
void apply_exponent(Decimal& number, std::string_view& rest, std::string_view text) {
  if (!rest.starts_with('e') && !rest.starts_with('E')) return;
  const bool from_spreadsheet = rest.starts_with("E+");
  const std::size_t begin = rest.substr(1).starts_with('+') ? 2 : 1;
  const std::size_t end = std::min(rest.find_first_not_of("0123456789", begin), rest.size());
  const auto exponent = parse_whole(rest.substr(begin, end - begin));
  if (!exponent) not_a_size(text);
  if (*exponent > 60) too_large(text);
  const bool had_fraction = number.exponent < 0;
  number.exponent += static_cast<int>(*exponent);
  if (from_spreadsheet && had_fraction && number.exponent > 0) {
    fail("the size {} has lost digits in a spreadsheet; format the column as a whole number and save again",
         in_quotes(text));
  }
  rest.remove_prefix(end);
}

/// Three significant digits.
std::string with_unit(double value, std::string_view unit) {
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
}

}  // namespace

Bytes parse_size(std::string_view text) {
  if (const auto whole = parse_whole(text); whole && *whole <= max_size.count) return {*whole};

  const std::string spaced = with_plain_spaces(text);
  std::string_view rest = trim(spaced);
  if (rest.starts_with('-')) fail("the size {} is negative; sizes are zero or more", in_quotes(text));
  if (rest.starts_with('+')) rest.remove_prefix(1);
  const std::string_view digits = trim(rest.substr(0, rest.find_first_not_of("0123456789.,_' ")));
  rest = trim(rest.substr(digits.size()));
  Decimal number = read_decimal(plain_digits(std::string{digits}, unit_factor(rest) != 1U, text), text);
  apply_exponent(number, rest, text);
  const auto factor = unit_factor(trim(rest));
  if (!factor) not_a_size(text);

  Wide bytes = number.digits * *factor;
  Wide divisor = 1;
  for (; number.exponent < 0; ++number.exponent) divisor *= 10;
  for (; number.exponent > 0 && bytes <= max_size.count; --number.exponent) bytes *= 10;
  if (*factor == 1 && bytes % divisor != 0) not_a_size(text);
  bytes = (bytes + divisor / 2) / divisor;
  if (bytes > max_size.count) too_large(text);
  return {static_cast<std::uint64_t>(bytes)};
}

std::string format_size(Bytes size) {
  if (size < 1_KiB) return fmt::format("{} B", size.count);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(size.count) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return with_unit(value, units.at(unit));
}

std::string format_seconds(double seconds) {
  if (seconds == 0) return "0 s";
  if (seconds < 1e-3) return with_unit(seconds * 1e6, "us");
  return seconds < 1 ? with_unit(seconds * 1e3, "ms") : with_unit(seconds, "s");
}

}  // namespace mapsim
