#include "traces/trace_file.hpp"

#include <algorithm>
#include <tuple>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim {
namespace {

auto interest(const Run& run) {
  const bool failed = run.recording && !run.recording->failures.empty();
  const bool timed = failed && !run.trace.times.empty();
  const std::int64_t earliness = timed ? ~run.trace.times[run.recording->failures.front().event] : 0;
  return std::tuple{run.device != cpu_device, failed, earliness, run.trace.allocations, run.trace.peak_requested};
}

}  // namespace

std::string device_name(std::int32_t device) { return device == cpu_device ? "cpu" : std::to_string(device); }

const Run& TraceFile::select(std::optional<std::int32_t> device) const {
  if (!device) return *std::ranges::max_element(runs, {}, interest);
  std::vector<std::string> known;
  for (const Run& run : runs) {
    if (run.device == *device) return run;
    known.push_back(device_name(run.device));
  }
  fail("it holds nothing for device {}; give --device one of: {}", device_name(*device), joined(known));
}

}  // namespace mapsim
