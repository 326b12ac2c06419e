#include "policies/allocators/spans.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace mapsim {

/// Small chunks keep a short replay cheap. Past a megabyte of them, the spans outgrow the processor's TLB, and further
/// ones come in huge pages where the system has them.
void Spans::grow() {
  const bool is_huge = chunks_.size() >= 128;
  const std::size_t bytes = (is_huge ? 2_MiB : 8_KiB).count;
  std::unique_ptr<Span, Free> chunk{static_cast<Span*>(std::aligned_alloc(is_huge ? bytes : alignof(Span), bytes))};
  if (!chunk) throw std::bad_alloc{};
#ifdef MADV_HUGEPAGE
  if (is_huge) madvise(chunk.get(), bytes, MADV_HUGEPAGE);
#endif
  Span* const spans = chunks_.emplace_back(std::move(chunk)).get();
  for (std::size_t i = 0; i < bytes / sizeof(Span); ++i) remove(new (spans + i) Span);
}

void Spans::add_note(Span* span) {
  noted_.push_back(span);
  span->is_noted = true;
}

std::vector<Span*> Spans::review_idle_segments() {
  std::vector<Span*> idle;
  review([&](Span* span) {
    if (span->is_idle_segment()) idle.push_back(span);
  });
  std::ranges::sort(idle, {}, &Span::address);
  return idle;
}

}  // namespace mapsim
