// RMM's pool: best fit on one free list for each stream. A block joins the list of the stream that frees it, and merges
// only with neighbours on that list. The lowest address wins a tie.
//
// RMM visits other streams in the order of their CUDA events' addresses. Here that is the order of first use.
#include "policies/allocators/rmm_pool.hpp"

#include <algorithm>

namespace mapsim {

RmmPool::Options::Options(const Settings& settings)
    : initial{settings, initial_pool_size}, reclaims{settings[reclaim]} {
  if (settings[maximum_pool_size] != "none") maximum.emplace(settings, maximum_pool_size);
  const Bytes least = initial.size().value_or(0_B);
  const Bytes most = maximum ? maximum->size().value_or(max_size) : max_size;
  for (const Bytes size : {least, most}) {
    if (size % block_alignment == 0_B) continue;
    fail("RMM's pool sizes are multiples of 256 B, and {} is not; use {}", size.count,
         round_up(size, block_alignment).count);
  }
  if (least > most) {
    fail("initial_pool_size ({}) is above maximum_pool_size ({}); lower the one or raise the other", format_size(least),
         format_size(most));
  }
}

bool RmmPool::open() {
  if (options_.maximum) maximum_ = of_free_memory(*options_.maximum, driver_);
  const Bytes initial = std::min(of_free_memory(options_.initial, driver_), maximum_.value_or(max_size));
  return initial == 0_B || add_segment(initial, rmm_default_stream);
}

void RmmPool::close() {
  for (const auto& entry : segments_) driver_.free(entry.second.segment);
}

std::optional<Block> RmmPool::allocate(Bytes size, Stream stream) {
  PagedIndex& own = lists_[stream];
  if (Span* span = own.tightest(size)) return carve(span, size, own);
  return allocate_elsewhere(size, own, stream);
}

Block RmmPool::carve(Span* span, Bytes size, PagedIndex& list) {
  list.erase(span);
  if (span->size > size) list.insert(spans_.split(span, size));
  span->state = SpanState::used;
  return {span->address, size, span->token()};
}

void RmmPool::join(Span* span, PagedIndex& list, Stream stream) {
  span->state = SpanState::free;
  span->heap = index_of(stream);
  list.insert_merged(spans_, span);
}

/// One block of another stream; else whole lists of other streams, until their merged blocks do; else new memory.
std::optional<Block> RmmPool::allocate_elsewhere(Bytes size, PagedIndex& own, Stream stream) {
  for (const auto& [other, list] : lists_) {
    Span* span = other == stream ? nullptr : list->tightest(size);
    if (span == nullptr) continue;
    driver_.wait(stream, driver_.fence(other));
    return carve(span, size, *list);
  }
  for (const auto& [other, list] : lists_) {
    if (other == stream || list->is_empty()) continue;
    driver_.wait(stream, driver_.fence(other));
    while (Span* span = list->tightest(1_B)) {
      list->erase(span);
      join(span, own, stream);
    }
    if (Span* span = own.tightest(size)) return carve(span, size, own);
  }
  if (!grow_for(size, stream)) return std::nullopt;
  return carve(own.tightest(size), size, own);
}

/// It doubles, or takes half of the room below the maximum. Each refusal halves that.
bool RmmPool::grow_for(Bytes size, Stream stream) {
  Bytes wish = size_;
  if (maximum_) {
    const Bytes maximum = *maximum_;
    if (options_.reclaims && size <= maximum) make_room(size, maximum, lists_[stream]);
    const Bytes room = round_up(maximum - std::min(size_, maximum), block_alignment);
    if (size > room) return false;
    wish = room / 2;
  }
  for (; wish > size; wish = wish / 2) {
    if (add_segment(wish, stream)) return true;
  }
  return add_segment(size, stream);
}

bool RmmPool::add_segment(Bytes size, Stream stream) {
  const auto segment = driver_.malloc(size);
  if (!segment) return false;
  Span* span = spans_.add(segment->address, size, 0, index_of(stream), SpanState::free);
  lists_[stream].insert(span);
  segments_.emplace(segment->address, Upstream{*segment, span});
  size_ += size;
  return true;
}

/// Returns idle segments, lowest first. By now all free blocks are on `list`.
void RmmPool::make_room(Bytes size, Bytes maximum, PagedIndex& list) {
  for (auto next = segments_.begin(); next != segments_.end() && size_ + size > maximum;) {
    const auto entry = next++;
    const auto [segment, first] = entry->second;
    if (!first->is_idle_segment()) continue;
    driver_.free(segment);
    list.erase(first);
    spans_.remove(first);
    size_ -= segment.size;
    segments_.erase(entry);
  }
}

std::vector<FreeBlock> RmmPool::free_blocks() const {
  std::vector<FreeBlock> blocks;
  for (const auto& [stream, list] : lists_) {
    for (const Span* span : list->list()) blocks.push_back({span->address, span->size, stream});
  }
  return blocks;
}

namespace policies::rmm_pool {
namespace {

const Registration<Allocator, RmmAllocator<RmmPool>> registration{
    {"rmm-pool", "RMM's pool: best fit on a free list for each stream",
     "against the real code (RMM 26.04), address by address; reclaim once against the pool of 26.10"},
    RmmPool::initial_pool_size,
    RmmPool::maximum_pool_size,
    RmmPool::reclaim};

}  // namespace
}  // namespace policies::rmm_pool
}  // namespace mapsim
