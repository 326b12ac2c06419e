// Starting the caching allocator in mid-run, from the layout that a snapshot implies.
#include <algorithm>
#include <numeric>

#include "policies/allocators/torch/caching_allocator.hpp"

namespace mapsim::torch {

/// Reserves the range whose lowest run is `layout[first]`. Unless the snapshot gives its size, it is as large as
/// this card would make it. It holds all its runs, and stops short of the next segment.
Span* CachingAllocator::adopt_range(const Layout& layout, std::size_t first) {
  const LayoutSegment& run = layout[first];
  const Bytes page = config_.page(run.small);
  std::size_t next = first;
  while (next < layout.size() && layout[next].expandable && layout[next].range == run.range) ++next;
  const Bytes needed = round_up(layout[next - 1].end() - run.range, page);
  Bytes size = std::max(run.range_size != 0_B ? round_up(run.range_size, page) : range_size(run.small), needed);
  if (next < layout.size()) {
    const VirtualAddress limit = layout[next].expandable ? layout[next].range : layout[next].address;
    if (limit < run.range + needed) return nullptr;
    size = std::min(size, round_down(limit - run.range, page));
  }
  if (size > max_size || !is_aligned(run.range, driver_.granularity()) || page % driver_.granularity() != 0_B) {
    return nullptr;
  }
  return reserve_range(heap_for(run.pool, run.stream, run.small), size, run.range);
}

/// Maps one run, and returns the free span that holds it.
Span* CachingAllocator::adopt_run(const LayoutSegment& run) {
  Heap& heap = heap_for(run.pool, run.stream, run.small);
  const auto after = heap.unmapped.upper_bound(run.address);
  if (after == heap.unmapped.begin()) return nullptr;
  Span* span = std::prev(after)->second;
  const Bytes offset = run.address - span->address;
  const Bytes page = config_.page(run.small);
  if (run.end() > span->end() || offset % page != 0_B || run.size % page != 0_B) return nullptr;
  if (offset != 0_B) span = heap.unmapped[run.address] = spans_.split(span, offset);
  return map_front(span, run.size);
}

/// Cuts the segment's blocks out of the free span `span`. A block of unknown size has the room behind it as its tail
/// if that would not have been split off.
bool CachingAllocator::adopt_blocks(const LayoutSegment& segment, Span* span, std::vector<Block>& blocks) {
  Heap& heap = heap_of(span);
  for (const LayoutBlock& block : segment.blocks) {
    const Bytes rounded = config_.rounded(std::max(block.requested, 1_B));
    const bool whole = block.exact || rounded >= block.size || !heap.splits(rounded, block.size - rounded);
    const Bytes size = whole ? block.size : rounded;
    if (span == nullptr || !is_aligned(block.address, block_alignment)) return false;

    const auto [used, rest] = spans_.cut_out(heap.free, span, block.address, size);
    blocks.push_back({block.address, size, used->token()});
    span = rest;
  }
  return true;
}

/// `firsts[i]` is the lowest span of segment i. A span that the layout gives no age is numbered as a new one.
void CachingAllocator::adopt_serials(const Layout& layout, std::span<Span* const> firsts) {
  std::vector<Span*> holes;
  for (const auto& heap : heaps_) {
    for (const auto& gap : heap->unmapped) gap.second->rank = next_age_++;
    for (Span* hole : heap->free.list()) heap->free.erase(holes.emplace_back(hole));
  }
  for (std::size_t i = 0; i < layout.size(); ++i) {
    const std::vector<std::uint32_t>& ages = layout[i].piece_ages;
    std::size_t blocks = 0;
    for (Span* span = firsts[i]; span->state != SpanState::edge; span = span->after) {
      const std::size_t piece = 2 * blocks + (span->state == SpanState::free ? 0 : 1);
      span->rank = piece < ages.size() ? ages[piece] : next_age_++;
      if (span->state == SpanState::unmapped) break;
      if (span->state == SpanState::used) ++blocks;
    }
  }
  for (Span* hole : holes) heap_of(hole).free.insert(hole);
}

std::optional<std::vector<Block>> CachingAllocator::adopt(const Layout& layout, std::span<const Handle> handles) {
  // Serial numbers do not follow from the order in which the layout is cut, so they are given at the end.
  const TieBreak tie_break = config_.tie_break;
  if (has_serials()) config_.tie_break = TieBreak::address;

  std::vector<std::size_t> by_age(layout.size());
  std::iota(by_age.begin(), by_age.end(), 0);
  std::ranges::stable_sort(by_age, {}, [&](std::size_t i) { return layout[i].age; });

  std::vector<Span*> firsts(layout.size(), nullptr);
  for (const std::size_t i : by_age) {
    const LayoutSegment& segment = layout[i];
    if (!segment.expandable) {
      Heap& heap = heap_for(segment.pool, segment.stream, segment.small);
      firsts[i] = add_source(heap, {segment.address, segment.size, handles[i]}, SpanState::free);
      heap.free.insert(firsts[i]);
      sources_[segment.address].age = segment.age;
    } else if (i == 0 || !layout[i - 1].expandable || layout[i - 1].range != segment.range) {
      const Span* range = i > 0 && layout[i - 1].end() > segment.range ? nullptr : adopt_range(layout, i);
      if (range == nullptr) return std::nullopt;
      source_of(range).age = segment.age;
    }
  }

  std::vector<Block> blocks;
  for (std::size_t i = 0; i < layout.size(); ++i) {
    if (layout[i].expandable) firsts[i] = adopt_run(layout[i]);
    if (firsts[i] == nullptr || !adopt_blocks(layout[i], firsts[i], blocks)) return std::nullopt;
  }
  for (const auto& heap : heaps_) {
    for (Span* hole : heap->free.list()) spans_.note(hole);
    for (const auto& gap : heap->unmapped) spans_.note(gap.second);
  }
  config_.tie_break = tie_break;
  if (has_serials()) adopt_serials(layout, firsts);
  return blocks;
}

}  // namespace mapsim::torch
