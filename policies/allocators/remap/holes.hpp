// Free ranges in order: the lowest that fits, and the one at a given offset. They lie in short sorted arrays, since
// first fit leaves few of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/range.hpp"

namespace mapsim::remap {

class Holes {
 public:
  [[nodiscard]] bool empty() const { return leaves_.front().holes.empty(); }

  /// Merges it with its neighbours.
  void give(Range hole) {
    const std::size_t index = leaf_at(hole.begin);
    std::vector<Range>& holes = leaves_[index].holes;
    auto next = first_after(holes, hole.begin);
    if (next == holes.end() && index + 1 < leaves_.size()) {
      if (Range& beyond = leaves_[index + 1].holes.front(); beyond.begin == hole.end) {
        hole = joined(hole, beyond);
        erase(index + 1, leaves_[index + 1].holes.begin());
      }
    }
    const bool meets_next = next != holes.end() && next->begin == hole.end;
    if (meets_next) hole = joined(hole, *next);
    if (next != holes.begin() && next[-1].end == hole.begin) {
      next[-1] = hole = joined(next[-1], hole);
      if (meets_next) holes.erase(next);
    } else if (meets_next) {
      *next = hole;
    } else {
      holes.insert(next, hole);
    }
    leaves_[index].largest = std::max(leaves_[index].largest, hole.size());
    split_if_full(index);
  }

  /// `range` lies in one hole.
  void take(Range range) {
    const std::size_t index = leaf_at(range.begin);
    std::vector<Range>& holes = leaves_[index].holes;
    const auto hole = first_after(holes, range.begin) - 1;
    if (*hole == range) return erase(index, hole);
    const Range rest{range.end, hole->end};
    if (hole->begin == range.begin) {
      *hole = rest;
      return;
    }
    hole->end = range.begin;
    if (rest.empty()) return;
    holes.insert(hole + 1, rest);
    split_if_full(index);
  }

  /// The hole that holds `offset`, or null. Any change ends the life of such a pointer.
  [[nodiscard]] const Range* at(std::uint64_t offset) {
    std::vector<Range>& holes = leaves_[leaf_at(offset)].holes;
    const auto next = first_after(holes, offset);
    return next != holes.begin() && next[-1].end > offset ? &next[-1] : nullptr;
  }

  /// The lowest hole of at least `size`, or null.
  [[nodiscard]] const Range* lowest(Bytes size) {
    for (Leaf& leaf : leaves_) {
      if (leaf.largest < size) continue;
      Bytes largest;
      for (const Range& hole : leaf.holes) {
        if (hole.size() >= size) return &hole;
        largest = std::max(largest, hole.size());
      }
      leaf.largest = largest;
    }
    return nullptr;
  }

  /// In order.
  template <class Visit>
  void each(Visit visit) const {
    for (const Leaf& leaf : leaves_) {
      for (const Range& hole : leaf.holes) visit(hole);
    }
  }

 private:
  static constexpr std::size_t leaf_size = 64;

  /// Only a sole leaf may be empty.
  struct Leaf {
    std::vector<Range> holes;
    Bytes largest;  // No hole is larger. A search that finds nothing makes it exact.
  };

  static Range joined(Range low, Range high) { return {low.begin, high.end}; }

  static std::vector<Range>::iterator first_after(std::vector<Range>& holes, std::uint64_t offset) {
    return std::ranges::partition_point(holes, [offset](const Range& hole) { return hole.begin <= offset; });
  }

  /// The last leaf that starts at or below `offset`, or else the first.
  [[nodiscard]] std::size_t leaf_at(std::uint64_t offset) const {
    const auto starts_below = [offset](const Leaf& leaf) { return leaf.holes.front().begin <= offset; };
    return std::partition_point(leaves_.begin() + 1, leaves_.end(), starts_below) - leaves_.begin() - 1;
  }

  void erase(std::size_t index, std::vector<Range>::iterator hole) {
    leaves_[index].holes.erase(hole);
    if (leaves_[index].holes.empty() && leaves_.size() > 1) leaves_.erase(leaves_.begin() + std::ptrdiff_t(index));
  }

  void split_if_full(std::size_t index) {
    Leaf& low = leaves_[index];
    if (low.holes.size() <= leaf_size) return;
    Leaf high{{low.holes.begin() + leaf_size / 2, low.holes.end()}, low.largest};
    low.holes.resize(leaf_size / 2);
    leaves_.insert(leaves_.begin() + std::ptrdiff_t(index + 1), std::move(high));
  }

  std::vector<Leaf> leaves_{1};
};

}  // namespace mapsim::remap
