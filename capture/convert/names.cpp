#include "capture/convert/names.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <sstream>
#include <string>

#include "core/text.hpp"

namespace mapsim::capture {
namespace {

std::string demangled(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain{abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                          &std::free};
  return plain ? plain.get() : name;
}

}  // namespace

TextId Names::kernel(TextId mangled) {
  const auto [entry, is_new] = kernels_.try_emplace(mangled);
  if (is_new) entry->second = symbols_.intern(demangled(std::string{symbols_[mangled]}));
  return entry->second;
}

StackId Names::stack(TextId text) {
  const auto [entry, is_new] = stacks_.try_emplace(text);
  if (!is_new) return entry->second;
  std::vector<FrameId> frames;
  std::istringstream lines{std::string{symbols_[text]}};
  for (std::string module, symbol, offset;
       std::getline(lines, module, '\t') && std::getline(lines, symbol, '\t') && std::getline(lines, offset);) {
    const auto line = static_cast<std::int64_t>(parse_whole(offset).value_or(0));
    frames.push_back(symbols_.intern(Frame{symbols_.intern(module), symbols_.intern(demangled(symbol)), line}));
  }
  return entry->second = symbols_.intern(frames);
}

}  // namespace mapsim::capture
