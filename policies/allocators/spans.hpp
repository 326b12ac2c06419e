// Spans: the pieces into which an allocator has cut its segments, kept in one flat array and linked by index.
#pragma once

#include <cstdint>
#include <vector>

#include "core/units.hpp"

namespace mapsim {

using SpanId = std::uint32_t;
inline constexpr SpanId no_span = 0;

enum class SpanState : std::uint8_t { used, free, unmapped };

struct alignas(64) Span {
  VirtualAddress address;
  Bytes size;
  /// Added to the address to order free spans of one size. All spans of a segment share it.
  std::uint64_t tie_offset = 0;
  SpanId before = no_span;  ///< Neighbours by address, inside one segment.
  SpanId after = no_span;
  SpanId left = no_span;  ///< This and the next three belong to FreeIndex.
  SpanId right = no_span;
  SpanId parent = no_span;
  std::uint32_t size_class = 0;
  std::uint32_t heap = 0;  ///< This and the next two are the allocator's to use.
  std::uint32_t segment = 0;
  std::uint32_t stamp = 0;
  SpanState state = SpanState::used;

  [[nodiscard]] VirtualAddress end() const { return address + size; }
  [[nodiscard]] bool is_whole_segment() const { return (before | after) == no_span; }
};

/// Span 0 stands for "none". It is always `used` and may be written to, so that the ends of a segment need no test.
/// References into the array last until the next `add` or `split`.
class Spans {
 public:
  Span& operator[](SpanId id) { return spans_[id]; }
  const Span& operator[](SpanId id) const { return spans_[id]; }

  /// A whole segment.
  SpanId add(const Span& span) {
    const SpanId id = take();
    spans_[id] = span;
    return id;
  }

  void remove(SpanId id) {
    spans_[id].after = spare_;
    spare_ = id;
  }

  /// Cuts span `id` down to its first `size` bytes and returns the rest, which is in the same state.
  SpanId split(SpanId id, Bytes size) {
    const SpanId rest_id = take();
    Span& span = spans_[id];
    Span& rest = spans_[rest_id];
    rest.address = span.address + size;
    rest.size = span.size - size;
    rest.tie_offset = span.tie_offset;
    rest.before = id;
    rest.after = span.after;
    rest.heap = span.heap;
    rest.segment = span.segment;
    rest.state = span.state;
    spans_[span.after].before = rest_id;
    span.size = size;
    span.after = rest_id;
    return rest_id;
  }

  /// Makes the span behind `id` part of it.
  void absorb_next(SpanId id) {
    Span& span = spans_[id];
    const SpanId next = span.after;
    span.size += spans_[next].size;
    span.after = spans_[next].after;
    spans_[span.after].before = id;
    remove(next);
  }

 private:
  SpanId take() {
    if (spare_ == no_span) [[unlikely]] {
      return grow();
    }
    const SpanId id = spare_;
    spare_ = spans_[id].after;
    return id;
  }

  [[gnu::noinline]] SpanId grow() {
    spans_.emplace_back();
    return static_cast<SpanId>(spans_.size() - 1);
  }

  std::vector<Span> spans_{1};
  SpanId spare_ = no_span;
};

}  // namespace mapsim
