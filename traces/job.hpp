// A job of several processes is a folder with a trace for each.
#pragma once

#include <string>
#include <vector>

namespace mapsim {

bool is_job(const std::string& path);

/// The traces in the folder, with rank2 before rank10; or `path` alone, if it is no folder. Throws InputError.
std::vector<std::string> files_of_job(const std::string& path);

}  // namespace mapsim
