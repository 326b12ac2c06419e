// Writes runs to a file, in the format that its name asks for.
#pragma once

#include "traces/format.hpp"

namespace mapsim {

/// Throws InputError if `output` is the trace's file, or the file that its generator reads.
void refuse_to_overwrite_trace(const std::string& trace, const std::string& output);

/// The format that the extension of `path` asks for. Throws InputError.
std::unique_ptr<Format> format_for(const std::string& path);
void save(const std::string& path, const Symbols& symbols, std::span<const Run* const> runs);

}  // namespace mapsim
