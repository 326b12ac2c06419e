#pragma once

#include <functional>
#include <string>

namespace mapsim {

/// Tells the user of something that does not stop the work. It may be empty.
using Warn = std::function<void(const std::string&)>;

}  // namespace mapsim
