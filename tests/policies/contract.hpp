// What every allocator must keep to, judged from a pass's log alone. It shares no code with the driver or the pass.
#pragma once

#include <map>
#include <span>
#include <string>

#include "models/log.hpp"
#include "traces/trace.hpp"

namespace mapsim::test {

class Contract {
 public:
  /// The first rule that is broken, or nothing.
  static std::string breach(const Trace& trace, std::span<const LogEntry> log, Bytes capacity) {
    Contract contract;
    for (const LogEntry& entry : log) {
      const char* rule = contract.follow(entry, trace);
      if (rule == nullptr && contract.held_ > capacity.count) rule = "over capacity";
      if (rule != nullptr) return std::string{rule} + " at event " + std::to_string(entry.event);
    }
    return "";
  }

 private:
  struct Backing {
    std::uint64_t end;
    std::uint64_t handle;
    bool usable;
  };

  struct Memory {
    std::uint64_t size;
    int references;
  };

  /// Half-open ranges that must not overlap, by their start.
  using Ranges = std::map<std::uint64_t, std::uint64_t>;

  static bool touches(const Ranges& ranges, std::uint64_t begin, std::uint64_t end) {
    const auto after = ranges.lower_bound(end);
    return after != ranges.begin() && std::prev(after)->second > begin;
  }

  void let_go(std::uint64_t handle) {
    if (--memories_.at(handle).references == 0) held_ -= memories_.at(handle).size;
  }

  /// Marks or clears the physical bytes under a block, so that two mappings of one handle cannot hide an overlap.
  const char* cover(std::uint64_t begin, std::uint64_t end, bool occupies) {
    while (begin < end) {
      auto under = backing_.upper_bound(begin);
      if (under == backing_.begin() || (--under)->second.end <= begin || !under->second.usable) return "not backed";
      const std::uint64_t length = std::min(end, under->second.end) - begin;
      const std::uint64_t offset = begin - under->first;
      Ranges& used = physical_[under->second.handle];
      if (occupies && touches(used, offset, offset + length)) return "overlap";
      occupies ? void(used[offset] = offset + length) : void(used.erase(offset));
      begin += length;
    }
    return nullptr;
  }

  const char* follow(const LogEntry& entry, const Trace& trace) {
    const std::uint64_t begin = entry.address.value;
    const std::uint64_t end = begin + entry.size.count;
    switch (entry.op) {
      case LogOp::alloc:
        if (begin % 256 != 0) return "misaligned";
        if (entry.size < trace.buffers[entry.id].size) return "too small";
        blocks_[begin] = end;
        return cover(begin, end, true);
      case LogOp::free: blocks_.erase(begin); return cover(begin, end, false);
      case LogOp::cuda_malloc:
      case LogOp::create:
        held_ += entry.size.count;
        memories_[entry.id] = {entry.size.count, 1};
        if (entry.op == LogOp::cuda_malloc) backing_[begin] = {end, entry.id, true};
        break;
      case LogOp::map:
        ++memories_.at(entry.id).references;
        backing_[begin] = {end, entry.id, false};
        break;
      case LogOp::set_access:
        for (auto part = backing_.find(begin); part != backing_.lower_bound(end); ++part) part->second.usable = true;
        break;
      case LogOp::cuda_free:
      case LogOp::unmap:
        if (touches(blocks_, begin, end)) return "live bytes given back";
        backing_.erase(begin);
        let_go(entry.id);
        break;
      case LogOp::release: let_go(entry.id); break;
      default: break;
    }
    return nullptr;
  }

  std::map<std::uint64_t, Backing> backing_;
  std::map<std::uint64_t, Memory> memories_;
  std::map<std::uint64_t, Ranges> physical_;
  Ranges blocks_;
  std::uint64_t held_ = 0;
};

}  // namespace mapsim::test
