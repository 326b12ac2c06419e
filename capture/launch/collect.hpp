#pragma once

#include <filesystem>

#include "capture/launch/earlier.hpp"

namespace mapsim::capture {

/// Converts each raw file of a job, and reports on it. False if one could not be converted.
bool collect(const std::filesystem::path& spool, const EarlierTraces& earlier, const CaptureOptions& options);

}  // namespace mapsim::capture
