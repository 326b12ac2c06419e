// Take the tightest hole that fits, so that large holes stay whole; the lowest address wins a tie. Each stream and
// pool has holes of its own, so reuse never has to wait. Idle segments go back on empty_cache and before giving up.
#include <map>

#include "policies/allocator.hpp"
#include "policies/allocators/free_index.hpp"

namespace mapsim {
namespace {

const Parameter<Bytes> chunk{"chunk", 32_MiB, {2_MiB, 1_TiB}, "Grow by multiples of this, rounded up to 2 MiB"};

class BestFit final : public Allocator {
 public:
  BestFit(Driver& driver, const Settings& settings) : driver_{driver}, chunk_{round_up(settings[chunk], 2_MiB)} {}

  std::optional<Block> allocate(const Request& request) override { return place(request, chunk_); }

  /// With memory short, a whole chunk is too much to ask for.
  std::optional<Block> retry(const Request& request) override {
    empty_cache();
    return place(request, 2_MiB);
  }

  void release(const Block& block, Stream stream) override {
    const auto id = static_cast<SpanId>(block.token);
    Heap& heap = heaps_[spans_[id].heap];
    if (stream != heap.stream) driver_.wait(heap.stream, driver_.fence(stream));
    heap.holes.insert_merged(spans_, id);
  }

  void empty_cache() override {
    for (Heap& heap : heaps_) {
      for (const SpanId id : heap.holes.list(spans_, 2_MiB)) {
        if (!spans_[id].is_whole_segment()) continue;
        driver_.free(segments_.extract(spans_[id].address).mapped());
        heap.holes.erase(spans_, id);
        spans_.remove(id);
      }
    }
  }

  [[nodiscard]] std::vector<FreeBlock> free_blocks() const override {
    std::vector<FreeBlock> blocks;
    for (const Heap& heap : heaps_) {
      for (const SpanId id : heap.holes.list(spans_)) {
        blocks.push_back({spans_[id].address, spans_[id].size, heap.stream, heap.pool});
      }
    }
    return blocks;
  }

 private:
  struct Heap {
    Stream stream;
    Pool pool;
    FreeIndex holes;
  };

  std::optional<Block> place(const Request& request, Bytes step) {
    const auto [entry, is_new] = heap_ids_.try_emplace({request.stream, request.pool}, heaps_.size());
    if (is_new) heaps_.push_back({request.stream, request.pool, {}});
    FreeIndex& holes = heaps_[entry->second].holes;

    const Bytes size = round_up(request.size, block_alignment);
    SpanId id = holes.tightest(spans_, size);
    if (id != no_span) {
      holes.erase(spans_, id);
    } else if (const auto segment = driver_.malloc(round_up(size, step))) {
      segments_.emplace(segment->address, *segment);
      id = spans_.add(
          {.address = segment->address, .size = segment->size, .heap = entry->second, .state = SpanState::free});
    } else {
      return std::nullopt;
    }
    if (spans_[id].size > size) holes.insert(spans_, spans_.split(id, size));
    spans_[id].state = SpanState::used;
    return Block{spans_[id].address, size, id};
  }

  Driver& driver_;
  Bytes chunk_;
  Spans spans_;
  std::vector<Heap> heaps_;
  std::map<std::pair<Stream, Pool>, std::uint32_t> heap_ids_;
  std::map<VirtualAddress, Segment> segments_;
};

const Registration<Allocator, BestFit> registration{
    {"best-fit", "The tightest free hole that fits, in segments that grow by chunks", "cases worked by hand"}, chunk};

}  // namespace
}  // namespace mapsim
