#include "core/registry.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim::detail {

void throw_unknown(std::string_view kind, std::string_view name, const std::vector<std::string>& known) {
  fail("unknown {} {}; known {}s: {}", kind, in_quotes(name), kind, joined(known));
}

}  // namespace mapsim::detail
