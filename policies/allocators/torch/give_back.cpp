// The three ways in which the caching allocator returns memory: all that is idle, oversize blocks, and old blocks.
#include <algorithm>

#include "policies/allocators/torch/caching_allocator.hpp"

namespace mapsim::torch {

void CachingAllocator::free_segment(SpanId id) {
  driver_.free(sources_[spans_[id].segment].segment);
  heaps_[spans_[id].heap].free.erase(spans_, id);
  remove_source(id);
}

void CachingAllocator::empty_heaps(const std::map<Stream, HeapId>& heaps) {
  std::vector<SpanId> to_unmap;
  for (const auto& [stream, heap] : heaps) {
    for (const SpanId id : heaps_[heap].free.list(spans_, small_segment)) {
      if (is_expandable(id)) {
        to_unmap.push_back(id);
      } else if (spans_[id].is_whole_segment()) {
        free_segment(id);
      }
    }
  }
  for (const SpanId id : to_unmap) unmap_inside(id);
}

void CachingAllocator::empty_cache() {
  empty_heaps(pools_[Pool::ordinary].large);
  empty_heaps(pools_[Pool::ordinary].small);
  for (const auto& [pool, state] : pools_) {
    if (!state.closed) continue;
    empty_heaps(state.small);
    empty_heaps(state.large);
  }
}

/// Frees the smallest oversize block that is large enough alone, or else the largest ones until they add up.
bool CachingAllocator::free_oversize_blocks(const Heap& heap, Bytes size) {
  if (config_.max_split == no_limit) return false;
  const Bytes wanted = std::max(size, config_.max_split);
  // Only with expandable segments switched on in mid-run can an oversize block be part of a segment.
  const auto can_free = [&](SpanId id) { return !is_expandable(id) && spans_[id].is_whole_segment(); };
  if (const SpanId id = heap.free.tightest(spans_, wanted); id != no_span && can_free(id)) {
    free_segment(id);
    return true;
  }
  Bytes freed;
  const std::vector<SpanId> oversize = heap.free.list(spans_, config_.max_split);
  for (auto id = oversize.rbegin(); id != oversize.rend() && freed < wanted; ++id) {
    if (spans_[*id].size >= wanted || !can_free(*id)) continue;
    freed += spans_[*id].size;
    free_segment(*id);
  }
  return freed >= wanted;
}

/// Each round frees all idle large segments of at least the mean age, even past the target.
void CachingAllocator::collect_garbage() {
  const Bytes target{static_cast<std::uint64_t>(config_.garbage_threshold * static_cast<double>(allowed_.count))};
  if (reserved_ <= target) return;

  std::vector<SpanId> idle;
  for (const auto& [stream, heap] : pools_[Pool::ordinary].large) {
    for (const SpanId id : heaps_[heap].free.list(spans_)) {
      if (spans_[id].is_whole_segment() && !is_expandable(id)) idle.push_back(id);
    }
  }
  const auto age = [&](SpanId id) -> std::uint64_t { return searches_ - spans_[id].stamp; };
  while (reserved_ > target && !idle.empty()) {
    std::uint64_t total_age = 0;
    for (const SpanId id : idle) total_age += age(id);
    std::vector<SpanId> younger;
    for (const SpanId id : idle) {
      if (age(id) * idle.size() >= total_age) {
        free_segment(id);
      } else {
        younger.push_back(id);
      }
    }
    idle = std::move(younger);
  }
}

}  // namespace mapsim::torch
