#pragma once

#include <filesystem>

#include "capture/launch/capture.hpp"

namespace mapsim::capture {

/// Converts each raw file of a job that `began` then, and reports on it. False if one could not be converted.
bool collect(const std::filesystem::path& spool, std::filesystem::file_time_type began, const CaptureOptions& options);

}  // namespace mapsim::capture
