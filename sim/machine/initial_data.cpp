#include "sim/machine/initial_data.hpp"

namespace mapsim {

InitialData::InitialData(const Trace& trace, const Demands& demands) : is_written_first_(trace.buffers.size()) {
  std::vector<bool> is_touched(trace.buffers.size());
  std::unordered_map<std::uint32_t, RangeSet> unwritten;  // By buffer, until none of its bytes is left.
  const auto follow = [&](const Access& access) {
    const std::uint32_t buffer = access.buffer;
    if (!is_touched[buffer] && access.writes && buffer >= trace.live_at_start) {
      is_written_first_[buffer] = true;
      unwritten[buffer].assign({0, trace.buffers[buffer].size.count});
    }
    is_touched[buffer] = true;
    const auto found = unwritten.find(buffer);
    if (found == unwritten.end()) return;
    const Range range{access.offset.count, (access.offset + access.size).count};
    if (!access.writes) {
      found->second.erase(range, [&](Range part, auto) { read_unwritten_[buffer].assign(part); });
    } else if (access.pattern == Pattern::stream && bytes_of(access) >= static_cast<double>(access.size.count)) {
      found->second.erase(range);
    }
    if (found->second.empty()) unwritten.erase(found);
  };
  for (std::uint32_t kernel = 0; kernel < demands.kernels.size(); ++kernel) {
    // A kernel's accesses have no order, so its reads may come before its writes.
    for (const bool writes : {false, true}) {
      for (const Access& access : demands.accesses_of(kernel)) {
        if (access.writes == writes) follow(access);
      }
    }
  }
}

}  // namespace mapsim
