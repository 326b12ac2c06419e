#include "core/parameters.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/suggestion.hpp"
#include "core/text.hpp"

namespace mapsim {
namespace {

std::string exact_size(Bytes size) {
  constexpr std::array units{"", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; size != 0_B && size % 1_KiB == 0_B; ++unit) size = size / 1024;
  return fmt::format("{}{}", size.count, units.at(unit));
}

std::optional<ParameterValue> parse_like(const ParameterValue& model, std::string_view text) {
  if (std::holds_alternative<bool>(model)) {
    const std::string word = lower_case(text);
    if (word == "true" || word == "false") return word == "true";
  } else if (std::holds_alternative<std::int64_t>(model)) {
    if (const auto whole = parse_integer(text)) return *whole;
  } else if (std::holds_alternative<double>(model)) {
    if (const auto real = parse_share(text)) return *real;
  } else if (std::holds_alternative<Bytes>(model)) {
    return parse_size(text);
  } else {
    return std::string{text};
  }
  return std::nullopt;
}

}  // namespace

std::string to_text(const ParameterValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  if (const auto* size = std::get_if<Bytes>(&value)) return exact_size(*size);
  return std::get<std::string>(value);
}

std::string_view ParameterInfo::type() const {
  constexpr std::array names{"bool", "integer", "real", "size", "text"};
  return choices.empty() ? names.at(fallback.index()) : "choice";
}

std::string ParameterInfo::accepted() const {
  if (std::holds_alternative<bool>(fallback)) return "True|False";
  if (least && most) return fmt::format("{} to {}", to_text(*least), to_text(*most));
  return choices.empty() ? std::string{type()} : joined(choices, "|");
}

ParameterValue ParameterInfo::parse(std::string_view text) const {
  const auto value = parse_like(fallback, text);
  if (value && *value == fallback) return *value;
  if (!value || (least && *value < *least) || (most && *most < *value) ||
      (!choices.empty() && std::ranges::find(choices, text) == choices.end())) {
    const auto words = type() == "bool" ? std::vector<std::string>{"True", "False"} : choices;
    fail("{} cannot be {}{}; it takes {} ({})", name, in_quotes(text), did_you_mean(text, words), accepted(), type());
  }
  return *value;
}

Settings::Settings(const Spec& spec, const std::vector<ParameterInfo>& parameters) : spec_{spec} {
  std::vector<std::string> names;
  for (const ParameterInfo& parameter : parameters) {
    items_.push_back({parameter.name, parameter.fallback, parameter.role});
    names.push_back(parameter.name);
  }
  for (auto& [key, text] : spec_.settings) {
    const auto index = static_cast<std::size_t>(std::ranges::find(names, key) - names.begin());
    if (index == names.size()) {
      fail("{} has no key {}{}; {}", spec.name, in_quotes(key), did_you_mean(key, names),
           names.empty() ? "it takes none" : "known keys: " + joined(names));
    }
    items_[index].value = parameters[index].parse(text);
    text = to_text(items_[index].value);
  }
}

const ParameterValue& Settings::value(std::string_view name) const {
  const auto found = std::ranges::find(items_, name, &Item::name);
  if (found == items_.end()) throw ContractError{fmt::format("{} did not register the parameter {}", spec_.name, name)};
  return found->value;
}

bool Settings::same_tuning(const Settings& other) const {
  return spec_.name == other.spec_.name && std::ranges::equal(items_, other.items_, [](const Item& a, const Item& b) {
           return a.role == Role::release || a.role == Role::inert || a.value == b.value;
         });
}

}  // namespace mapsim
