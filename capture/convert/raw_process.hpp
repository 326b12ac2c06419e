// All that one process left in its raw file.
//
// raw_process.cpp reads it, graphs.cpp drops what only built a graph, blocks.cpp follows the driver's memory, and
// to_trace.cpp merges that with the framework's history into a run for each device.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capture/raw/record.hpp"
#include "traces/io/input.hpp"
#include "traces/snapshot/contents.hpp"

namespace mapsim::capture {

/// A record whose `name` is a TextId.
struct Call : Record {
  std::uint32_t thread = 0;

  [[nodiscard]] std::int64_t when() const { return static_cast<std::int64_t>(time); }
  [[nodiscard]] TextId text() const { return TextId{static_cast<std::uint32_t>(name)}; }
};

/// What a framework's hook saw.
struct Framework {
  std::string name;
  std::map<std::int32_t, snapshot::Device> devices;
  std::optional<Spec> settings;
  std::string release;                                                     ///< As in `2.12`, if it is known.
  std::map<std::pair<std::uint64_t, std::uint64_t>, PoolOptions> options;  ///< By a private pool's id.
};

struct RawProcess {
  std::int64_t process = 0;
  std::int32_t rank = no_rank;
  bool saw_driver = false;
  std::vector<Call> calls;    ///< In host order.
  std::vector<Call> timings;  ///< By correlation id.
  std::vector<Call> paging;
  std::map<std::int32_t, std::string> gpus;  ///< The model of each device.
  Framework torch;
  Framework pools;                  ///< CuPy and RMM, which report requests but no segments.
  std::vector<std::int64_t> steps;  ///< When each optimiser step ended.
  std::vector<std::string> notes;

  void note(std::string text);
};

/// Reads as far as the file is whole. Throws InputError only if not even its start is.
RawProcess read_raw(Input& input, Symbols& symbols);

/// Adds one frame of the Python hook. Returns whether it was the hook's last. Throws InputError.
bool add_python_frame(std::string_view payload, RawProcess& process, Symbols& symbols);

/// Between the begin and the end of a stream capture, calls add nodes to a graph and do not run.
void drop_graph_building(RawProcess& process);

/// With at least one run, even an empty one.
TraceFile to_trace(RawProcess process, Symbols symbols);

}  // namespace mapsim::capture
