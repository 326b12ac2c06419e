// Starting the caching allocator in mid-run, from the layout that a snapshot implies.
#include <algorithm>
#include <numeric>

#include "policies/allocators/torch/caching_allocator.hpp"

namespace mapsim::torch {

/// Reserves the range whose lowest run is `layout[first]`. A snapshot does not give its size, so it is as large as
/// this card would make it, but holds all its runs and stops short of the next segment.
SpanId CachingAllocator::adopt_range(const Layout& layout, std::size_t first) {
  const LayoutSegment& run = layout[first];
  const Bytes page = config_.page(run.small);
  std::size_t next = first;
  while (next < layout.size() && layout[next].expandable && layout[next].range == run.range) ++next;
  const Bytes needed = round_up(layout[next - 1].end() - run.range, page);
  Bytes size = std::max(range_size(run.small), needed);
  if (next < layout.size()) {
    const VirtualAddress limit = layout[next].expandable ? layout[next].range : layout[next].address;
    if (limit < run.range + needed) return no_span;
    size = std::min(size, round_down(limit - run.range, page));
  }
  if (size > max_size || !is_aligned(run.range, driver_.granularity()) || page % driver_.granularity() != 0_B) {
    return no_span;
  }
  return reserve_range(find_or_add_heap(run.pool, run.stream, run.small), size, run.range);
}

/// Maps one run, and returns the free span that holds it.
SpanId CachingAllocator::adopt_run(const LayoutSegment& run) {
  Heap& heap = heaps_[find_or_add_heap(run.pool, run.stream, run.small)];
  const auto after = heap.unmapped.upper_bound(run.address);
  if (after == heap.unmapped.begin()) return no_span;
  SpanId id = std::prev(after)->second;
  const Bytes offset = run.address - spans_[id].address;
  const Bytes page = config_.page(run.small);
  if (run.end() > spans_[id].end() || offset % page != 0_B || run.size % page != 0_B) return no_span;
  if (offset != 0_B) id = heap.unmapped[run.address] = spans_.split(id, offset);
  return map_front(id, run.size);
}

/// Cuts the segment's blocks out of the free span `id`. A block of unknown size has the room behind it as its tail
/// if that would not have been split off.
bool CachingAllocator::adopt_blocks(const LayoutSegment& segment, SpanId id, std::vector<Block>& blocks) {
  Heap& heap = heaps_[spans_[id].heap];
  for (const LayoutBlock& block : segment.blocks) {
    const Bytes rounded = config_.rounded(std::max(block.requested, 1_B));
    const bool whole = block.exact || rounded >= block.size || !heap.splits(rounded, block.size - rounded);
    const Bytes size = whole ? block.size : rounded;
    if (id == no_span || !is_aligned(block.address, block_alignment)) return false;

    heap.free.erase(spans_, id);
    if (const SpanId hole = id; spans_[hole].address < block.address) {
      id = spans_.split(hole, block.address - spans_[hole].address);
      heap.free.insert(spans_, hole);
    }
    const SpanId rest = size < spans_[id].size ? spans_.split(id, size) : no_span;
    if (rest != no_span) heap.free.insert(spans_, rest);
    spans_[id].state = SpanState::used;
    blocks.push_back({block.address, size, id});
    id = rest;
  }
  return true;
}

std::optional<std::vector<Block>> CachingAllocator::adopt(const Layout& layout, std::span<const Handle> handles) {
  std::vector<std::size_t> by_age(layout.size());
  std::iota(by_age.begin(), by_age.end(), 0);
  std::ranges::stable_sort(by_age, {}, [&](std::size_t i) { return layout[i].age; });

  std::vector<SpanId> whole(layout.size(), no_span);
  for (const std::size_t i : by_age) {
    const LayoutSegment& segment = layout[i];
    if (!segment.expandable) {
      const HeapId heap = find_or_add_heap(segment.pool, segment.stream, segment.small);
      whole[i] = add_source(heap, {segment.address, segment.size, handles[i]}, SpanState::free);
      heaps_[heap].free.insert(spans_, whole[i]);
    } else if (i == 0 || !layout[i - 1].expandable || layout[i - 1].range != segment.range) {
      if ((i > 0 && layout[i - 1].end() > segment.range) || adopt_range(layout, i) == no_span) return std::nullopt;
    }
  }

  std::vector<Block> blocks;
  for (std::size_t i = 0; i < layout.size(); ++i) {
    const SpanId id = layout[i].expandable ? adopt_run(layout[i]) : whole[i];
    if (id == no_span || !adopt_blocks(layout[i], id, blocks)) return std::nullopt;
  }
  return blocks;
}

}  // namespace mapsim::torch
