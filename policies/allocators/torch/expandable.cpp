// Expandable segments: each heap reserves more addresses than the card has memory, and maps pages there on demand.
// A range is a chain of used, free and unmapped spans. Free and unmapped spans do not merge with each other.
#include <algorithm>

#include "policies/allocators/torch/caching_allocator.hpp"

namespace mapsim::torch {

/// A free span counts as large as it could grow, so the one at the growing end is passed over while the next in order
/// is smaller by that measure. This is a local walk, not a search for the minimum.
SpanId CachingAllocator::spare_growing_end(const Heap& heap, SpanId id) const {
  if (!heap.grows_by_pages) {  // The setting was switched off after these ranges were made.
    while (id != no_span && is_expandable(id)) id = heap.free.next(spans_, id);
    return id;
  }
  const auto reach = [&](SpanId span) {
    const Span& after = spans_[spans_[span].after];
    return spans_[span].size + (after.state == SpanState::unmapped ? after.size : 0_B);
  };
  while (reach(id) != spans_[id].size) {  // If it cannot grow, no later span reaches less far.
    const SpanId next = heap.free.next(spans_, id);
    if (next == no_span || reach(next) >= reach(id)) break;
    id = next;
  }
  return id;
}

Bytes CachingAllocator::range_size(bool small) {
  const Bytes total = std::max(driver_.total_memory(), 1_B);
  return round_up(total + total / 8, config_.page(small));
}

SpanId CachingAllocator::reserve_range(HeapId heap, Bytes size, std::optional<VirtualAddress> hint) {
  const VirtualAddress address = driver_.reserve(size, hint);
  return heaps_[heap].unmapped[address] = add_source(heap, {address, size}, SpanState::unmapped);
}

/// The start of the lowest run of free and unmapped spans that holds `size`, in a new range if need be.
SpanId CachingAllocator::find_room(HeapId heap, Bytes size) {
  for (const auto& [address, gap] : heaps_[heap].unmapped) {
    const SpanId before = spans_[gap].before;
    const SpanId start = spans_[before].state == SpanState::free ? before : gap;
    Bytes room;
    for (SpanId id = start; room < size && spans_[id].state != SpanState::used; id = spans_[id].after) {
      room += spans_[id].size;
    }
    if (room >= size) return start;
  }
  const Bytes range = range_size(heaps_[heap].small);
  return size <= range ? reserve_range(heap, range, std::nullopt) : no_span;
}

/// Maps gap by gap. If the driver refuses one, the earlier ones stay mapped.
SpanId CachingAllocator::take_mapped(HeapId heap, Bytes size) {
  SpanId id = find_room(heap, size);
  if (spans_[id].state == SpanState::unmapped) id = map_front(id, size);
  while (id != no_span && spans_[id].size < size) id = map_front(spans_[id].after, size - spans_[id].size);
  if (id != no_span) heaps_[heap].free.erase(spans_, id);
  return id;
}

/// Maps the pages under the first `size` bytes of an unmapped span, and returns the free span that they end up in.
SpanId CachingAllocator::map_front(SpanId id, Bytes size) {
  Heap& heap = heaps_[spans_[id].heap];
  Source& source = sources_[spans_[id].segment];
  const Bytes page = config_.page(heap.small);
  const VirtualAddress address = spans_[id].address;
  size = std::min(round_up(size, page), spans_[id].size);
  const std::size_t first = (address - source.segment.address) / page;
  const std::size_t count = size / page;

  source.pages.resize(std::max(source.pages.size(), first + count));
  for (std::size_t i = 0; i < count; ++i) {
    const auto handle = driver_.create(page);
    if (!handle) {
      for (std::size_t made = 0; made < i; ++made) driver_.release(source.pages[first + made]);
      return no_span;
    }
    source.pages[first + i] = *handle;
  }
  for (std::size_t i = 0; i < count; ++i) driver_.map(address + page * i, page, source.pages[first + i]);
  driver_.set_access(address, size);
  reserved_ += size;

  heap.unmapped.erase(address);
  if (size < spans_[id].size) heap.unmapped[address + size] = spans_.split(id, size);
  return heap.free.insert_merged(spans_, id);
}

/// Unmaps the whole pages inside a free span, and returns the range if nothing of it is left.
void CachingAllocator::unmap_inside(SpanId id) {
  Heap& heap = heaps_[spans_[id].heap];
  const Source& source = sources_[spans_[id].segment];
  const Bytes page = config_.page(heap.small);
  const VirtualAddress base = source.segment.address;
  const VirtualAddress begin = base + round_up(spans_[id].address - base, page);
  const VirtualAddress end = base + round_down(spans_[id].end() - base, page);
  if (begin >= end) return;

  driver_.sync(heap.stream);
  for (VirtualAddress address = begin; address < end; address += page) {
    driver_.unmap(address, page);
    driver_.release(source.pages[(address - base) / page]);
  }
  reserved_ -= end - begin;

  heap.free.erase(spans_, id);
  if (const SpanId head = id; spans_[head].address < begin) {
    id = spans_.split(head, begin - spans_[head].address);
    heap.free.insert(spans_, head);
  }
  if (end < spans_[id].end()) heap.free.insert(spans_, spans_.split(id, end - begin));
  spans_[id].state = SpanState::unmapped;
  if (spans_[spans_[id].after].state == SpanState::unmapped) {
    heap.unmapped.erase(end);
    spans_.absorb_next(id);
  }
  if (const SpanId before = spans_[id].before; spans_[before].state == SpanState::unmapped) {
    spans_.absorb_next(before);
    id = before;
  }
  heap.unmapped[spans_[id].address] = id;

  if (spans_[id].is_whole_segment()) {
    heap.unmapped.erase(base);
    driver_.unreserve(base, source.segment.size);
    remove_source(id);
  }
}

}  // namespace mapsim::torch
