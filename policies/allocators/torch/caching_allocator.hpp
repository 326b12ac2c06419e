// PyTorch's CUDA caching allocator, rule for rule as in release 2.10. docs/allocators.md states the rules.
//
// caching_allocator.cpp finds and splits blocks, give_back.cpp returns segments, expandable.cpp maps and unmaps pages,
// adopt.cpp starts from a recorded layout, and torch.cpp holds the parameters.
#pragma once

#include <map>
#include <vector>

#include "policies/allocator.hpp"
#include "policies/allocators/free_index.hpp"
#include "policies/allocators/torch/config.hpp"

namespace mapsim::torch {

class CachingAllocator : public Allocator {
 public:
  CachingAllocator(Driver& driver, const Config& config);

  std::optional<Block> allocate(const Request& request) final;
  std::optional<Block> retry(const Request& request) final;
  void release(const Block& block, Stream stream) final;
  void empty_cache() final;
  void open_pool(Pool pool, PoolOptions options) final;
  void close_pool(Pool pool) final;
  std::optional<std::vector<Block>> adopt(const Layout& layout, std::span<const Handle> handles) final;
  [[nodiscard]] std::vector<FreeBlock> free_blocks() const final;

 private:
  using HeapId = std::uint32_t;
  static constexpr HeapId no_heap = ~HeapId{0};

  /// The cached blocks of one pool, one of its two size ranges, and one stream.
  struct Heap {
    Bytes least_rest;          ///< A shorter rest is not split off.
    Bytes splits_below;        ///< Nor is any rest of a request of this size or more.
    std::uint32_t ranges = 0;  ///< How many reserved ranges it has.
    bool grows_by_pages = false;
    bool ages = false;  ///< Searches here make blocks older in the eyes of garbage collection.
    bool small = false;
    Stream stream{};
    Pool pool{};
    FreeIndex free;
    std::map<VirtualAddress, SpanId> unmapped;

    [[nodiscard]] bool splits(Bytes size, Bytes rest) const { return rest >= least_rest && size < splits_below; }
  };

  /// Where spans came from: one cudaMalloc, or one reserved range.
  struct Source {
    Segment segment;
    bool expandable = false;
    std::vector<Handle> pages;  ///< Up to the highest page that was ever mapped.
  };

  struct PoolState {
    PoolOptions options;
    bool closed = false;
    std::map<Stream, HeapId> small;
    std::map<Stream, HeapId> large;
  };

  // caching_allocator.cpp
  HeapId heap_for(Pool pool, Stream stream, bool small);
  HeapId find_or_add_heap(Pool pool, Stream stream, bool small);
  SpanId take_cached(Heap& heap, Bytes size);
  SpanId take_after_miss(HeapId heap, Bytes size);
  SpanId take_new(HeapId heap, Bytes size);
  SpanId borrow(Stream stream, Bytes size);
  Block hand_out(Heap& heap, SpanId id, Bytes size);
  SpanId add_source(HeapId heap, const Segment& segment, SpanState state);
  void remove_source(SpanId id);
  [[nodiscard]] bool is_expandable(SpanId id) const { return sources_[spans_[id].segment].expandable; }

  // give_back.cpp
  void free_segment(SpanId id);
  void empty_heaps(const std::map<Stream, HeapId>& heaps);
  bool free_oversize_blocks(const Heap& heap, Bytes size);
  void collect_garbage();

  // expandable.cpp
  [[nodiscard]] SpanId spare_growing_end(const Heap& heap, SpanId id) const;
  [[nodiscard]] Bytes range_size(bool small);
  SpanId reserve_range(HeapId heap, Bytes size, std::optional<VirtualAddress> hint);
  SpanId find_room(HeapId heap, Bytes size);
  SpanId take_mapped(HeapId heap, Bytes size);
  SpanId map_front(SpanId id, Bytes size);
  void unmap_inside(SpanId id);

  // adopt.cpp
  SpanId adopt_range(const Layout& layout, std::size_t first);
  SpanId adopt_run(const LayoutSegment& run);
  bool adopt_blocks(const LayoutSegment& segment, SpanId id, std::vector<Block>& blocks);

  Driver& driver_;
  Config config_;
  Spans spans_;
  std::vector<Heap> heaps_;
  std::vector<HeapId> ordinary_heaps_;  // A short cut, by stream * 2 + small.
  std::uint32_t searches_ = 0;          // Of the heaps that age. A free span's stamp is this count when it was cached.
  std::map<Pool, PoolState> pools_;
  std::vector<Source> sources_;
  std::vector<std::uint32_t> spare_sources_;
  Bytes reserved_;
  Bytes allowed_ = no_limit;  // By per_process_memory_fraction.
  Bytes ever_made_;           // Laid end to end by age, the next segment would start here.
};

}  // namespace mapsim::torch
