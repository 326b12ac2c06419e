// A machine: processors, memories and switches, joined by links. Times are in seconds, rates in bytes a second.
// Every default costs nothing, so that a small machine can be worked out by hand.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "models/driver_costs.hpp"

namespace mapsim {

inline constexpr double boundless = std::numeric_limits<double>::infinity();

/// Processors are numbered first, then memories, then switches.
using NodeId = std::uint32_t;

struct Node {
  std::string name;
  double watts = 0;  ///< All the time.
  double price = 0;
};

/// Inside a GPU. Only the survey of in-kernel managers reads these.
struct Cores {
  std::uint32_t count = 1;       ///< Of multiprocessors.
  std::uint32_t threads = 2048;  ///< That each holds at once.
  double cycle = 0;              ///< Between two requests from one of them, or to one sector of the cache.
  Bytes cache;                   ///< That they share, and where atomics are done.
  double cache_latency = 0;
};

struct Processor : Node {
  bool is_gpu = true;     ///< Only those run traces.
  bool forwards = false;  ///< Whether others' traffic may pass through this GPU to what lies beyond it.
  std::string model;
  double capability = 0;         ///< CUDA's compute capability, if its file gives one.
  double flops = 0;              ///< In dense 16-bit products. 0 is unknown.
  double in_flight = boundless;  ///< The bytes that a kernel can be waiting for at once.
  Bytes line = 128_B;            ///< What one random or dependent touch moves.
  double busy_watts = 0;         ///< More, while a kernel computes.
  double launch = 0;             ///< The host's time for a kernel or a copy.
  double copy = 0;               ///< Before a copy or a planned move starts.
  double fault = 0;              ///< For a batch of page faults.
  Bytes context;                 ///< Taken from its nearest memory.
  DriverCosts driver{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}};
  Cores cores;
};

struct Memory : Node {
  Bytes capacity;        ///< Before compression.
  double bandwidth = 0;  ///< Reads and writes share it.
  double write_speed = 1;
  double latency = 0;
  double loaded_latency = 1;  ///< At full load, in idle latencies.
  double joules_per_byte = 0;
  double ratio = 1;               ///< Of compression.
  double throughput = boundless;  ///< Of the compressor, in plain bytes.
  bool is_host = false;
  std::optional<NodeId> owner;  ///< No other processor places data in it.

  /// When `load`, from 0 to 1, of its bandwidth is in use.
  [[nodiscard]] double latency_at(double load) const;
};

struct MachineLink {
  std::string name;
  NodeId first = 0;
  NodeId second = 0;
  double bandwidth = boundless;  ///< From the first to the second.
  double return_speed = 1;       ///< The other way, as a share of that.
  double latency = 0;
  double joules_per_byte = 0;
};

struct TlbLevel {
  std::string name;
  double entries = 0;
  double pages = 1;  ///< Neighbouring pages that one entry covers.
  double miss = 0;
  double parallel = 1;  ///< Misses that are served at once.
};

/// One value of a machine file, and where it comes from.
struct Figure {
  enum class Standing : std::uint8_t { given, measured, assumed };

  std::string key;  ///< `memory.hbm.bandwidth`
  std::string text;
  Standing standing{};
  std::string source;
};

struct Machine {
  std::string name;
  std::string summary;
  std::vector<Processor> processors;
  std::vector<Memory> memories;
  std::vector<Node> switches;
  std::vector<MachineLink> links;
  std::vector<Bytes> page_sizes;  ///< Rising powers of two. Without any, memory is handed out by the byte.
  std::vector<TlbLevel> tlbs;     ///< In the order of lookup.
  double lifetime = boundless;    ///< Over which the prices are written off.
  double price_per_joule = 0;
  std::vector<Figure> figures;
  std::vector<std::string> files;  ///< That it was read from.
  /// As its files give it, if keys were changed after that.
  std::shared_ptr<const Machine> unchanged;
  std::vector<std::string> notes;  ///< About changes and routes that may not do what was meant.

  [[nodiscard]] NodeId node_of_memory(std::size_t memory) const {
    return static_cast<NodeId>(processors.size() + memory);
  }
  [[nodiscard]] std::size_t node_count() const { return processors.size() + memories.size() + switches.size(); }
  [[nodiscard]] const Node& node(NodeId id) const;
  [[nodiscard]] std::vector<NodeId> gpus() const;
  /// The sum of one field over all nodes.
  [[nodiscard]] double total(double Node::*field) const;
};

}  // namespace mapsim
