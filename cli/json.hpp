// JSON output. A value is its own text, so larger ones are built by putting smaller ones together.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/units.hpp"

namespace mapsim::cli {

class Json {
 public:
  using Members = std::vector<std::pair<std::string_view, Json>>;

  Json() = default;
  Json(bool value) : text_{value ? "true" : "false"} {}
  Json(std::integral auto number) : text_{std::to_string(number)} {}
  Json(double number);
  Json(Bytes size) : Json{size.count} {}
  Json(VirtualAddress address) : Json{address.value} {}
  Json(std::string_view text);
  Json(const std::string& text) : Json{std::string_view{text}} {}
  Json(const char* text) : Json{std::string_view{text}} {}

  template <class T>
  Json(const std::optional<T>& value) : Json{value ? Json(*value) : Json()} {}

  static Json object(const Members& members);
  static Json array(const std::vector<Json>& items);
  static Json array(const std::vector<std::string>& texts) {
    return array(std::vector<Json>(texts.begin(), texts.end()));
  }

  /// To standard output.
  void print() const;

 private:
  static Json enclose(char open, const std::vector<std::string>& parts, char close);

  std::string text_ = "null";
};

}  // namespace mapsim::cli
