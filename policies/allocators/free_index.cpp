#include "policies/allocators/free_index.hpp"

#include <algorithm>

namespace mapsim {

/// Returns the class in which a span of `size_class` belongs.
std::uint32_t FreeIndex::make_ring(std::uint32_t size_class) {
  constexpr std::uint32_t most_early_links = 64;
  if (class_mask_ == 0) {
    if (rings_.empty()) resize_rings(1);
    if (++early_links_ <= most_early_links) return 0;
    spread_over_classes();
  }
  if (size_class >= class_count_) {
    class_count_ = (size_class / 64 + 1) * 64;
    resize_rings(class_count_);
  }
  return size_class;
}

void FreeIndex::spread_over_classes() {
  std::vector<Span*> spans;
  while (Span* const span = first_from(0)) unlink(spans.emplace_back(span));
  class_mask_ = ~std::uint32_t{0};
  std::ranges::reverse(spans);  // The largest first, so that the rings grow once.
  for (Span* span : spans) link(span);
}

void FreeIndex::resize_rings(std::size_t count) {
  std::vector<Link> rings(count);
  for (std::size_t i = 0; i < rings.size(); ++i) {
    Link& ring = rings[i];
    ring = i < rings_.size() && rings_[i].next != &rings_[i] ? rings_[i] : Link{&ring, &ring};
    ring.next->previous = ring.previous->next = &ring;
  }
  rings_ = std::move(rings);
}

/// `from` is below `key`, and a later span of its ring is not.
Link* FreeIndex::walk(Link* from, Key key) {
  constexpr int patience = 16;  // Steps before a walk leaves a landmark.
  const int stride = is_crowded() ? 3 : patience;
  const std::size_t size_class = static_cast<Span*>(from)->size_class;
  int steps = patience;
  if (size_class < landmarks_.size() && !landmarks_[size_class].is_empty()) {
    if (Span* const mark = landmarks_[size_class].below(key)) from = mark;
    steps = stride;
  }
  for (;; steps = stride) {
    for (; steps > 0; --steps) {
      if (key_of(from->next) >= key) return from->next;
      from = from->next;
    }
    if (size_class >= landmarks_.size()) landmarks_.resize(size_class + 1);
    landmarks_[size_class].insert({key_of(from), static_cast<Span*>(from)});
    static_cast<Span*>(from)->is_landmark = true;
    ++landmark_count_;
  }
}

Span* FreeIndex::tightest_behind(Span* first, Bytes size) {
  Link* const ring = &rings_[first->size_class];
  Link* const found = place_behind_first(ring, Key{size.count} << 64U);
  return found == ring ? first_from(first->size_class + 1U) : static_cast<Span*>(found);
}

void FreeIndex::drop_landmark(Span* span) {
  landmarks_[span->size_class].erase(key_of(span));
  span->is_landmark = false;
  --landmark_count_;
}

std::vector<Span*> FreeIndex::list() const {
  std::vector<Span*> spans;
  for (Span* span = first_from(0); span != nullptr; span = next_linked(span)) spans.push_back(span);
  if (newest_ != &nothing_) spans.insert(std::ranges::lower_bound(spans, key_of(newest_), {}, key_of), newest_);
  return spans;
}

}  // namespace mapsim
