// The free part of a Space. A hole serves only the stream that freed it, since kernels may still use it. Once the host
// has waited for the whole GPU, the hole is shared, and serves any stream.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "policies/allocators/per_stream.hpp"
#include "policies/allocators/remap/holes.hpp"

namespace mapsim::remap {

/// Memory is *open* to a stream if it lies in that stream's own holes or in shared ones. A search looks at no other.
class FreeMemory {
 public:
  void give(Range range, Stream stream) {
    note(range);
    Lane& lane = lane_of(stream);
    if (!std::exchange(lane.is_listed, true)) listed_.push_back(&lane);
    lane.holes.give(range);
    lane.bytes += range.size();
    unshared_ += range.size();
    if (all_) all_->give(range);
  }

  /// For new memory. A sole stream keeps it, so that it merges with that stream's holes.
  void give_unused(Range range, Stream stream) {
    if (!all_) return give(range, stream);
    note(range);
    shared_.give(range);
    all_->give(range);
  }

  /// `range` is open to `stream`.
  void take(Range range, Stream stream) {
    note(range);
    Lane& lane = lane_of(stream);
    if (all_) all_->take(range);
    while (!range.empty()) {
      const Range* own = lane.holes.at(range.begin);
      const Range part = range.within(own != nullptr ? *own : *shared_.at(range.begin));
      if (own != nullptr) {
        lane.holes.take(part);
        lane.bytes -= part.size();
        unshared_ -= part.size();
      } else {
        shared_.take(part);
      }
      range.begin = part.end;
    }
  }

  /// The host has waited for the whole GPU.
  void share_all() {
    if (!all_) return;
    for (Lane* lane : std::exchange(listed_, {})) {
      lane->holes.each([&](Range range) { shared_.give(range); });
      *lane = {};
    }
    unshared_ = {};
    note(everywhere);
  }

  /// The free bytes that are not open to `stream`.
  [[nodiscard]] Bytes closed_to(Stream stream) { return unshared_ - lane_of(stream).bytes; }
  [[nodiscard]] bool is_open(Range range, Stream stream) { return head_of(range, stream) == range.size(); }
  /// Whether `range` is open to `stream`, or would be after a wait.
  [[nodiscard]] bool is_free(Range range, Stream stream) {
    Holes& own = lane_of(stream).holes;
    const Range* hole = (all_ ? *all_ : own).at(range.begin);
    return hole != nullptr && hole->end >= range.end;
  }

  /// The start of an open run of at least `size`: the lowest open hole, or else the lowest run of several.
  [[nodiscard]] std::optional<std::uint64_t> find_run(Bytes size, Stream stream) {
    Holes& own = lane_of(stream).holes;
    const Range* lowest = own.lowest(size);
    if (const Range* hole = shared_.lowest(size); hole != nullptr && (lowest == nullptr || *hole < *lowest))
      lowest = hole;
    if (lowest != nullptr) return lowest->begin;
    if (shared_.empty()) return std::nullopt;
    std::optional<std::uint64_t> start;
    Range run;
    own.each([&](Range hole) {
      if (start || hole.begin < run.end) return;
      run = {hole.begin - tail_of({0, hole.begin}, stream).count,
             hole.end + head_of({hole.end, everywhere.end}, stream).count};
      if (run.size() >= size) start = run.begin;
    });
    return start;
  }

  /// How much is open to `stream` at the start of `range`.
  [[nodiscard]] Bytes head_of(Range range, Stream stream) {
    std::uint64_t end = range.begin;
    while (const Range* hole = end < range.end ? open_at(end, stream) : nullptr) end = hole->end;
    return {std::min(end, range.end) - range.begin};
  }

  /// And at its end.
  [[nodiscard]] Bytes tail_of(Range range, Stream stream) {
    std::uint64_t begin = range.end;
    while (const Range* hole = begin > range.begin ? open_at(begin - 1, stream) : nullptr) begin = hole->begin;
    return {range.end - std::max(begin, range.begin)};
  }

  /// Visits the ranges in which `stream` may find other memory open than the stream of the last call did. If there are
  /// more than `most`, it visits one range that covers all.
  template <class Visit>
  void each_change(Stream stream, std::size_t most, Visit visit) {
    if (std::exchange(watched_, stream) != stream || changes_.size() >= std::min(most, most_changes))
      changes_ = {everywhere};
    for (const Range range : changes_) visit(range);
    changes_.clear();
  }

  /// A shared hole comes with `Stream::any`.
  template <class Visit>
  void each(Visit visit) const {
    shared_.each([&](Range range) { visit(range, Stream::any); });
    for (const auto& entry : lanes_) entry.value->holes.each([&](Range range) { visit(range, entry.stream); });
  }

 private:
  static constexpr std::size_t most_changes = 1024;

  /// What one stream has freed since the last wait.
  struct Lane {
    Holes holes;
    Bytes bytes;
    bool is_listed = false;
  };

  Lane& lane_of(Stream stream) {
    Lane* known = lanes_.find(stream);
    return known != nullptr ? *known : add_lane(stream);
  }

  [[gnu::noinline]] Lane& add_lane(Stream stream) {
    if (!all_ && lanes_.begin() != lanes_.end()) all_ = lanes_.begin()->value->holes;
    return lanes_.add(stream);
  }

  void note(Range range) {
    if (changes_.size() < most_changes) changes_.push_back(range);
  }

  const Range* open_at(std::uint64_t offset, Stream stream) {
    const Range* own = lane_of(stream).holes.at(offset);
    return own != nullptr ? own : shared_.at(offset);
  }

  PerStream<Lane> lanes_;
  std::vector<Lane*> listed_;  // The lanes that may have holes, so that a wait takes no time for idle streams.
  Bytes unshared_;
  Holes shared_;
  std::optional<Holes> all_;  // Every hole, whoever freed it. It is kept once there is a second stream.
  std::vector<Range> changes_;
  Stream watched_{};
};

}  // namespace mapsim::remap
