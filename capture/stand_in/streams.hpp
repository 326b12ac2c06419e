// Streams, events and graphs. All work is done the moment that it is launched.
#pragma once

#include "capture/stand_in/state.hpp"

namespace mapsim::stand_in {

/// 0 for each name of the default stream.
Handle plain_stream(Handle stream);
/// The graph that the stream's calls are building, or 0.
Handle capture_of(Handle stream);

}  // namespace mapsim::stand_in
