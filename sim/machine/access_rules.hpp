// What a user knows of how kernels touch the buffers of an allocation site, and a capture cannot see.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/warn.hpp"
#include "traces/trace.hpp"

namespace mapsim {

struct AccessRule {
  std::string site;    ///< A buffer's id, a part of `file:line function` of any frame of its stack, or `*`.
  std::string kernel;  ///< A part of the kernel's name; empty for all.
  Pattern pattern{};
  double share = 1;              ///< Bytes touched for each byte of the access.
  std::optional<Bytes> touched;  ///< Or bytes for each kernel.
  double skew = 0;
  std::optional<bool> writes;
  std::uint64_t line = 0;
};

/// From CSV. Throws InputError, with the file and the line.
std::vector<AccessRule> read_access_rules(const std::string& path, const Warn& warn = {});

class RuleMatcher {
 public:
  RuleMatcher(std::span<const AccessRule> rules, const Trace& trace, const Symbols& symbols)
      : rules_{rules}, trace_{trace}, symbols_{symbols}, is_used_(rules.size()) {}

  /// By the first rule that fits. An access that touches nothing loses its size.
  void apply(const Kernel& kernel, Access& access);
  /// The lines of the rules that have fitted nothing.
  [[nodiscard]] std::vector<std::string> idle_lines() const;

 private:
  const std::vector<bool>& sites_of(StackId stack);

  std::span<const AccessRule> rules_;
  const Trace& trace_;
  const Symbols& symbols_;
  std::vector<bool> is_used_;
  std::vector<std::vector<bool>> sites_;  // By stack and rule.
};

}  // namespace mapsim
