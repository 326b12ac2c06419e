// The native format. It keeps all that a reader found; docs/formats.md gives its layout.
#pragma once

#include <span>

#include "traces/io/input.hpp"
#include "traces/io/output.hpp"
#include "traces/trace_file.hpp"

namespace mapsim::mtrace {

/// A file that was cut opens up to its last whole block of events, with a note.
TraceFile read(Input& input);
void write(const Symbols& symbols, std::span<const Run* const> runs, Output& output);

}  // namespace mapsim::mtrace
