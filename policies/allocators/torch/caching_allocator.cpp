#include "policies/allocators/torch/caching_allocator.hpp"

namespace mapsim::torch {

CachingAllocator::CachingAllocator(Driver& driver, const Config& config) : driver_{driver}, config_{config} {
  if (config.memory_fraction < 1) {
    allowed_ = {static_cast<std::uint64_t>(config.memory_fraction * static_cast<double>(driver.total_memory().count))};
  }
}

inline CachingAllocator::HeapId CachingAllocator::heap_for(Pool pool, Stream stream, bool small) {
  const std::size_t index = std::size_t{index_of(stream)} * 2 + (small ? 1 : 0);
  if (pool == Pool::ordinary && index < ordinary_heaps_.size() && ordinary_heaps_[index] != no_heap) [[likely]] {
    return ordinary_heaps_[index];
  }
  const HeapId heap = find_or_add_heap(pool, stream, small);
  if (pool == Pool::ordinary) {
    ordinary_heaps_.resize(std::max(ordinary_heaps_.size(), index + 1), no_heap);
    ordinary_heaps_[index] = heap;
  }
  return heap;
}

CachingAllocator::HeapId CachingAllocator::find_or_add_heap(Pool pool, Stream stream, bool small) {
  PoolState& state = pools_[pool];
  const auto [entry, is_new] = (small ? state.small : state.large).try_emplace(stream, heaps_.size());
  if (!is_new) return entry->second;

  Heap& heap = heaps_.emplace_back();
  const bool splits_finely = small || config_.expandable;
  heap.least_rest = splits_finely ? smallest_block : largest_small_request + 1_B;
  heap.splits_below = state.options.no_split ? 0_B : splits_finely ? no_limit : config_.max_split;
  heap.grows_by_pages = config_.expandable && (pool == Pool::ordinary || config_.expandable_private_pools);
  heap.ages = pool == Pool::ordinary && !small;
  heap.small = small;
  heap.stream = stream;
  heap.pool = pool;
  return entry->second;
}

/// There is one candidate, the best fit. If it is refused, no other is tried.
inline SpanId CachingAllocator::take_cached(Heap& heap, Bytes size) {
  searches_ += heap.ages ? 1 : 0;
  SpanId id = heap.free.tightest(spans_, size);
  if (heap.ranges != 0 && id != no_span) id = spare_growing_end(heap, id);
  if (id == no_span || config_.refuses(size, spans_[id].size)) return no_span;
  heap.free.erase(spans_, id);
  return id;
}

inline Block CachingAllocator::hand_out(Heap& heap, SpanId id, Bytes size) {
  if (heap.splits(size, spans_[id].size - size)) {
    const SpanId rest = spans_.split(id, size);
    spans_[rest].stamp = searches_;
    heap.free.insert(spans_, rest);
  }
  Span& span = spans_[id];
  span.state = SpanState::used;
  return {span.address, span.size, id};
}

std::optional<Block> CachingAllocator::allocate(const Request& request) {
  const Bytes size = config_.rounded(request.size);
  const HeapId heap_id = heap_for(request.pool, request.stream, size <= largest_small_request);
  Heap* heap = &heaps_[heap_id];
  SpanId id = take_cached(*heap, size);
  if (id == no_span) [[unlikely]] {
    id = take_after_miss(heap_id, size);
    if (id == no_span) return std::nullopt;
    heap = &heaps_[spans_[id].heap];
  }
  return hand_out(*heap, id, size);
}

/// No step searches the cache again, even if it has just freed a block that fits.
[[gnu::noinline]] SpanId CachingAllocator::take_after_miss(HeapId heap, Bytes size) {
  if (allowed_ != no_limit && config_.garbage_threshold > 0) collect_garbage();
  SpanId id = take_new(heap, size);
  if (id == no_span && heaps_[heap].pool == Pool::ordinary) id = borrow(heaps_[heap].stream, size);
  if (id == no_span && free_oversize_blocks(heaps_[heap], size)) id = take_new(heap, size);
  return id;
}

std::optional<Block> CachingAllocator::retry(const Request& request) {
  if (request.pool != Pool::ordinary) return std::nullopt;  // A capture is under way, and must not synchronise.
  empty_cache();
  const Bytes size = config_.rounded(request.size);
  const HeapId heap = heap_for(request.pool, request.stream, size <= largest_small_request);
  const SpanId id = take_new(heap, size);
  if (id == no_span) return std::nullopt;
  return hand_out(heaps_[heap], id, size);
}

SpanId CachingAllocator::take_new(HeapId heap, Bytes size) {
  const Bytes segment_size = config_.segment_for(size);
  if (reserved_ + segment_size > allowed_) return no_span;  // Also when fewer pages would do.
  if (heaps_[heap].grows_by_pages) return take_mapped(heap, size);
  const auto segment = driver_.malloc(segment_size);
  return segment ? add_source(heap, *segment, SpanState::free) : no_span;
}

SpanId CachingAllocator::borrow(Stream stream, Bytes size) {
  for (const auto& [pool, state] : pools_) {
    if (!state.options.use_on_oom || state.closed) continue;
    const auto& heaps = size <= largest_small_request ? state.small : state.large;
    const auto heap = heaps.find(stream);
    if (heap == heaps.end()) continue;
    if (const SpanId id = take_cached(heaps_[heap->second], size); id != no_span) return id;
  }
  return no_span;
}

/// A block always returns to the stream that it was allocated on.
void CachingAllocator::release(const Block& block, Stream /*stream*/) {
  const auto id = static_cast<SpanId>(block.token);
  spans_[heaps_[spans_[id].heap].free.insert_merged(spans_, id)].stamp = searches_;
}

SpanId CachingAllocator::add_source(HeapId heap, const Segment& segment, SpanState state) {
  if (spare_sources_.empty()) {
    spare_sources_.push_back(static_cast<std::uint32_t>(sources_.size()));
    sources_.emplace_back();
  }
  const std::uint32_t source = spare_sources_.back();
  spare_sources_.pop_back();
  const bool expandable = state == SpanState::unmapped;
  sources_[source] = {segment, expandable, {}};
  if (expandable) {
    ++heaps_[heap].ranges;
  } else {
    reserved_ += segment.size;
  }
  const std::uint64_t tie_offset = config_.oldest_segment_wins ? ever_made_.count - segment.address.value : 0;
  ever_made_ += segment.size;
  return spans_.add({.address = segment.address,
                     .size = segment.size,
                     .tie_offset = tie_offset,
                     .heap = heap,
                     .segment = source,
                     .state = state});
}

void CachingAllocator::remove_source(SpanId id) {
  if (is_expandable(id)) {
    --heaps_[spans_[id].heap].ranges;
  } else {
    reserved_ -= spans_[id].size;
  }
  spare_sources_.push_back(spans_[id].segment);
  spans_.remove(id);
}

void CachingAllocator::open_pool(Pool pool, PoolOptions options) { pools_[pool].options = options; }

void CachingAllocator::close_pool(Pool pool) { pools_[pool].closed = pool != Pool::ordinary; }

std::vector<FreeBlock> CachingAllocator::free_blocks() const {
  std::vector<FreeBlock> blocks;
  for (const Heap& heap : heaps_) {
    for (const SpanId id : heap.free.list(spans_)) {
      blocks.push_back({spans_[id].address, spans_[id].size, heap.stream, heap.pool});
    }
  }
  return blocks;
}

}  // namespace mapsim::torch
