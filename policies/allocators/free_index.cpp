#include "policies/allocators/free_index.hpp"

namespace mapsim {
namespace {

/// The treap's heap order. A hash of the id needs no state, and keeps every run the same.
std::uint32_t priority(SpanId id) {
  const std::uint32_t mixed = id * 0x9E3779B1U;
  return (mixed ^ (mixed >> 15U)) * 0x85EBCA77U;
}

bool precedes(const Span& a, const Span& b) {
  __extension__ using Key = unsigned __int128;
  const auto key = [](const Span& span) {
    return Key{span.size.count} << 64U | (span.address.value + span.tie_offset);
  };
  return key(a) < key(b);
}

}  // namespace

void FreeIndex::grow(std::uint32_t size_class) {
  class_count_ = (size_class / 64 + 1) * 64;
  roots_.resize(class_count_, no_span);
}

SpanId& FreeIndex::link_to(Spans& spans, SpanId id) {
  const Span& span = spans[id];
  if (span.parent == no_span) return roots_[span.size_class];
  Span& parent = spans[span.parent];
  return parent.left == id ? parent.left : parent.right;
}

void FreeIndex::insert_in_tree(Spans& spans, SpanId id) {
  Span& span = spans[id];
  const std::uint32_t rank = priority(id);
  SpanId* link = &roots_[span.size_class];
  while (*link != no_span && priority(*link) > rank) {
    span.parent = *link;
    Span& above = spans[*link];
    link = precedes(span, above) ? &above.left : &above.right;
  }

  // The subtree that hung here is dealt out to the two sides of the new span.
  SpanId rest = *link;
  *link = id;
  SpanId* low = &span.left;
  SpanId* high = &span.right;
  SpanId low_parent = id;
  SpanId high_parent = id;
  while (rest != no_span) {
    Span& other = spans[rest];
    if (precedes(other, span)) {
      *low = rest;
      other.parent = low_parent;
      low_parent = rest;
      low = &other.right;
      rest = other.right;
    } else {
      *high = rest;
      other.parent = high_parent;
      high_parent = rest;
      high = &other.left;
      rest = other.left;
    }
  }
  *low = *high = no_span;
}

void FreeIndex::erase_from_tree(Spans& spans, SpanId id) {
  SpanId* link = &link_to(spans, id);
  SpanId parent = spans[id].parent;
  SpanId low = spans[id].left;
  SpanId high = spans[id].right;
  while (low != no_span && high != no_span) {
    const bool low_rises = priority(low) > priority(high);
    SpanId& rising = low_rises ? low : high;
    Span& span = spans[rising];
    *link = rising;
    span.parent = parent;
    parent = rising;
    link = low_rises ? &span.right : &span.left;
    rising = *link;
  }
  *link = low | high;
  spans[low | high].parent = parent;
}

std::vector<SpanId> FreeIndex::list(const Spans& spans, Bytes size) const {
  std::vector<SpanId> ids;
  for (SpanId id = tightest(spans, size); id != no_span; id = next(spans, id)) ids.push_back(id);
  return ids;
}

}  // namespace mapsim
