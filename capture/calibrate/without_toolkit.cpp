#include "capture/calibrate/calibrate.hpp"
#include "core/fail.hpp"

namespace mapsim::capture {

std::string calibrate(std::int32_t /*device*/, const Progress& /*progress*/) {
  fail("calibrate needs an NVIDIA GPU, and a mapsim that was built with the CUDA Toolkit; this one was not");
}

}  // namespace mapsim::capture
