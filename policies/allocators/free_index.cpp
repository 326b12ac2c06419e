#include "policies/allocators/free_index.hpp"

#include <algorithm>

namespace mapsim {

void FreeIndex::grow(std::uint32_t size_class) {
  class_count_ = (size_class / 64 + 1) * 64;
  std::vector<Link> rings(class_count_);
  for (std::size_t i = 0; i < rings.size(); ++i) {
    Link& ring = rings[i];
    ring = i < rings_.size() && rings_[i].next != &rings_[i] ? rings_[i] : Link{&ring, &ring};
    ring.next->previous = ring.previous->next = &ring;
  }
  rings_ = std::move(rings);
}

/// `from` is below `key`, and a later span of its ring is not.
Link* FreeIndex::walk(Link* from, Key key) {
  constexpr int stride = 16;
  for (bool jumped = false;; jumped = true) {
    for (int step = 0; step < stride; ++step) {
      if (key_of(from->next) >= key) return from->next;
      from = from->next;
    }
    if (jumped) {
      landmarks_.emplace(key_of(from), static_cast<Span*>(from)).first->second->is_landmark = true;
    } else if (const auto above = landmarks_.lower_bound(key); above != landmarks_.begin()) {
      if (std::prev(above)->first > key_of(from)) from = std::prev(above)->second;
    }
  }
}

Span* FreeIndex::tightest_behind(Span* first, Bytes size) {
  Link* const ring = &rings_[first->size_class];
  Link* const found = place_behind_first(ring, Key{size.count} << 64U);
  return found == ring ? first_from(first->size_class + 1U) : static_cast<Span*>(found);
}

void FreeIndex::drop_landmark(Span* span) {
  landmarks_.erase(key_of(span));
  span->is_landmark = false;
}

std::vector<Span*> FreeIndex::list(Bytes size) const {
  std::vector<Span*> spans;
  for (Span* span = first_from(class_of(size)); span != nullptr; span = next_linked(span)) {
    if (span->size >= size) spans.push_back(span);
  }
  if (newest_ != &nothing_ && newest_->size >= size) {
    spans.insert(std::ranges::lower_bound(spans, key_of(newest_), {}, key_of), newest_);
  }
  return spans;
}

}  // namespace mapsim
