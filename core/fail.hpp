// Throwing an InputError, and adding the place to one on its way up.
#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "core/error.hpp"

namespace mapsim {

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError{fmt::format(message, std::forward<Args>(args)...)};
}

/// The value of an optional that the caller knows to have one.
template <class Optional>
auto& present(Optional& optional) {
  if (!optional) throw ContractError{"a value that must be there is missing"};
  return *optional;
}

/// An InputError whose message already starts with the file's name.
class PlacedError : public InputError {
 public:
  PlacedError(std::string_view place, std::string_view cause) : InputError{fmt::format("{}: {}", place, cause)} {}
};

/// Runs `work`, and puts `place` in front of any InputError that does not name its file yet.
template <class Work>
decltype(auto) at_place(std::string_view place, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const PlacedError&) {
    throw;
  } catch (const InputError& error) {
    throw PlacedError{place, error.what()};
  }
}

}  // namespace mapsim
