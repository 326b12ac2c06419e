#pragma once

#include <functional>

namespace mapsim {

/// Called now and then during long work with the share that is done, from 0 to 1. May be empty.
using Progress = std::function<void(double)>;

}  // namespace mapsim
