// An ordered set of free spans, by size and then by address plus tie offset: an exact best fit in constant time.
//
// Sizes fall into classes, 64 to each doubling, and a two-level bitmap finds the next class that holds anything. Most
// classes hold one span or none. Each is a treap, so that thousands of spans of one size cost only a logarithm.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "policies/allocators/spans.hpp"

namespace mapsim {

class FreeIndex {
 public:
  void insert(Spans& spans, SpanId id) {
    Span& span = spans[id];
    const std::uint32_t size_class = class_of(span.size);
    if (size_class >= class_count_) [[unlikely]] {
      grow(size_class);
    }
    span.size_class = size_class;
    span.left = span.right = span.parent = no_span;
    if (roots_[size_class] != no_span) return insert_in_tree(spans, id);
    roots_[size_class] = id;
    rows_[size_class / 64] |= bit(size_class % 64);
    used_rows_ |= bit(size_class / 64);
  }

  void erase(Spans& spans, SpanId id) {
    const Span& span = spans[id];
    if ((span.left | span.right | span.parent) != no_span) return erase_from_tree(spans, id);
    const std::uint32_t size_class = span.size_class;
    roots_[size_class] = no_span;
    const std::uint64_t row = rows_[size_class / 64] &= ~bit(size_class % 64);
    used_rows_ &= ~(static_cast<std::uint64_t>(row == 0) << (size_class / 64));
  }

  /// The first span of at least `size`, or `no_span`.
  [[nodiscard]] SpanId tightest(const Spans& spans, Bytes size) const {
    const std::uint32_t size_class = class_of(size);
    if (size_class >= class_count_) return no_span;
    SpanId best = no_span;
    for (SpanId id = roots_[size_class]; id != no_span;) {
      const Span& span = spans[id];
      const bool fits = span.size >= size;
      best = fits ? id : best;
      id = fits ? span.left : span.right;
    }
    return best != no_span ? best : first_above(spans, size_class);
  }

  /// The span after `id` in order, or `no_span`.
  [[nodiscard]] SpanId next(const Spans& spans, SpanId id) const {
    if (spans[id].right != no_span) return leftmost(spans, spans[id].right);
    for (; spans[id].parent != no_span; id = spans[id].parent) {
      if (spans[spans[id].parent].left == id) return spans[id].parent;
    }
    return first_above(spans, spans[id].size_class);
  }

  /// All spans of at least `size`, in order.
  [[nodiscard]] std::vector<SpanId> list(const Spans& spans, Bytes size = {}) const;

  /// Frees a span: merges it with its free neighbours, and inserts and returns the result.
  SpanId insert_merged(Spans& spans, SpanId id) {
    if (const SpanId after = spans[id].after; spans[after].state == SpanState::free) {
      erase(spans, after);
      spans.absorb_next(id);
    }
    if (const SpanId before = spans[id].before; spans[before].state == SpanState::free) {
      erase(spans, before);
      spans.absorb_next(before);
      id = before;
    }
    spans[id].state = SpanState::free;
    insert(spans, id);
    return id;
  }

 private:
  static constexpr std::uint64_t bit(std::uint32_t index) { return std::uint64_t{1} << index; }

  /// Like a floating-point number with six bits of mantissa, in units of 512 bytes.
  static std::uint32_t class_of(Bytes size) {
    const std::uint64_t units = size.count / 512;
    const auto shift = static_cast<std::uint32_t>(57 - std::countl_zero(units | 64U));
    return shift * 64 + static_cast<std::uint32_t>(units >> shift);
  }

  static SpanId leftmost(const Spans& spans, SpanId id) {
    while (spans[id].left != no_span) id = spans[id].left;
    return id;
  }

  [[nodiscard]] SpanId first_above(const Spans& spans, std::uint32_t size_class) const {
    std::uint32_t row = size_class / 64;
    std::uint64_t classes = rows_[row] & (~std::uint64_t{1} << (size_class % 64));
    if (classes == 0) {
      const std::uint64_t rows = used_rows_ & (~std::uint64_t{1} << row);
      if (rows == 0) return no_span;
      row = static_cast<std::uint32_t>(std::countr_zero(rows));
      classes = rows_[row];
    }
    return leftmost(spans, roots_[row * 64 + static_cast<std::uint32_t>(std::countr_zero(classes))]);
  }

  void grow(std::uint32_t size_class);
  void insert_in_tree(Spans& spans, SpanId id);
  void erase_from_tree(Spans& spans, SpanId id);
  SpanId& link_to(Spans& spans, SpanId id);

  std::vector<SpanId> roots_;  // As long as the largest class so far needs.
  std::uint32_t class_count_ = 0;
  std::uint64_t used_rows_ = 0;
  std::array<std::uint64_t, 50> rows_{};  // Enough for any 64-bit size.
};

}  // namespace mapsim
