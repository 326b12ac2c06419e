// Writing a job into a folder that holds an earlier one, whose further ranks must not pass for the new job's.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace mapsim {

/// The traces that commands would take for the ranks of the job in `folder`. None, if it is no folder.
std::vector<std::string> ranks_in(const std::string& folder);

/// Moves `files` into a new folder beside `folder`, and returns its name. Throws InputError.
std::string move_aside(std::span<const std::string> files, const std::string& folder);

}  // namespace mapsim
