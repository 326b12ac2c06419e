// The allocation pass: gives a trace's requests to an allocator over the modelled driver. It has no clock.
#pragma once

#include "core/layout.hpp"
#include "core/parameters.hpp"
#include "core/progress.hpp"
#include "models/log.hpp"
#include "models/modelled_driver.hpp"
#include "sim/result.hpp"
#include "traces/trace.hpp"

namespace mapsim {

struct PassOptions {
  DriverOptions driver;
  /// The state to start from. Live buffers that it does not hold are allocated first.
  const Layout* start = nullptr;
  /// Otherwise a refused buffer is left out, and the pass goes on.
  bool stops_at_oom = true;
  Observer observer;
  Progress progress;
};

/// Nothing, if the allocator cannot take over `options.start`; the observer has then not been called.
std::optional<Result> run_pass(const Trace& trace, const Settings& allocator, const PassOptions& options);

}  // namespace mapsim
