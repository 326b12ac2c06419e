#include "core/spec.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/lists.hpp"
#include "core/text.hpp"

namespace mapsim {

std::vector<std::string_view> split_outside_brackets(std::string_view text) {
  std::vector<std::string_view> parts;
  std::size_t begin = 0;
  int depth = 0;
  for (std::size_t i = 0; i < text.size() && depth >= 0; ++i) {
    depth += text[i] == '[' ? 1 : text[i] == ']' ? -1 : 0;
    if (text[i] != ',' || depth != 0) continue;
    parts.push_back(trim(text.substr(begin, i - begin)));
    begin = i + 1;
  }
  if (depth != 0) fail("the square brackets in {} do not match; close each '[' with one ']'", in_quotes(text));
  parts.push_back(trim(text.substr(begin)));
  return parts;
}

Spec Spec::parse(std::string_view text) {
  constexpr std::size_t longest_spec = 16384;
  if (text.size() > longest_spec)
    fail("{} is longer than the {} bytes that a SPEC may have", in_quotes(text), longest_spec);
  const auto parts = split_outside_brackets(text);
  Spec spec{std::string{parts.front()}, {}};
  if (spec.name.empty() || spec.name.find_first_of(":=") != std::string::npos) {
    fail("{} does not start with a name; write name[,key:value...], as in torch,expandable_segments:True",
         in_quotes(text));
  }
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].empty()) continue;
    const auto mark = parts[i].find_first_of(":=");
    if (mark == std::string_view::npos) fail("{} has no value; write it as key:value", in_quotes(parts[i]));
    spec.set(trim(parts[i].substr(0, mark)), trim(parts[i].substr(mark + 1)));
  }
  return spec;
}

void Spec::set(std::string_view key, std::string_view value) {
  const auto found = std::ranges::find(settings, key, &Setting::key);
  if (found == settings.end()) {
    settings.push_back({std::string{key}, std::string{value}});
  } else {
    found->value = value;
  }
}

void Spec::erase(std::string_view key) {
  std::erase_if(settings, [&](const Setting& setting) { return setting.key == key; });
}

bool Spec::has(std::string_view key) const { return value_of(key).has_value(); }

std::optional<std::string_view> Spec::value_of(std::string_view key) const {
  const auto found = std::ranges::find(settings, key, &Setting::key);
  if (found == settings.end()) return std::nullopt;
  return found->value;
}

std::string Spec::text() const {
  std::string text = name;
  for (const auto& [key, value] : settings) text += fmt::format(",{}:{}", key, value);
  return text;
}

}  // namespace mapsim
