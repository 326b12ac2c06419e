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
    Span* span = Span::of_token(block.token);
    if (stream != stream_of(span->heap)) driver_.wait(stream_of(span->heap), driver_.fence(stream));
    heaps_[span->heap].insert_merged(spans_, span);
  }

  void empty_cache() override {
    for (auto& [heap, holes] : heaps_) {
      for (Span* span : holes.list(2_MiB)) {
        if (!span->is_whole_segment()) continue;
        driver_.free(segments_.extract(span->address).mapped());
        holes.erase(span);
        spans_.remove(span);
      }
    }
  }

  [[nodiscard]] std::vector<FreeBlock> free_blocks() const override {
    std::vector<FreeBlock> blocks;
    for (const auto& [heap, holes] : heaps_) {
      for (const Span* span : holes.list())
        blocks.push_back({span->address, span->size, stream_of(heap), pool_of(heap)});
    }
    return blocks;
  }

 private:
  static std::uint32_t heap_of(const Request& request) {
    return index_of(request.pool) << 16U | index_of(request.stream);
  }
  static Pool pool_of(std::uint32_t heap) { return static_cast<Pool>(heap >> 16U); }
  static Stream stream_of(std::uint32_t heap) { return static_cast<Stream>(heap & 0xFFFFU); }

  std::optional<Block> place(const Request& request, Bytes step) {
    FreeIndex& holes = heaps_[heap_of(request)];
    const Bytes size = round_up(request.size, block_alignment);
    Span* span = holes.tightest(size);
    if (span != nullptr) {
      holes.erase(span);
    } else if (const auto segment = driver_.malloc(round_up(size, step))) {
      segments_.emplace(segment->address, *segment);
      span = spans_.add(segment->address, segment->size, segment->address.value, heap_of(request), SpanState::free);
    } else {
      return std::nullopt;
    }
    if (span->size > size) holes.insert(spans_.split(span, size));
    span->state = SpanState::used;
    return Block{span->address, size, span->token()};
  }

  Spans spans_;
  Driver& driver_;
  Bytes chunk_;
  std::map<std::uint32_t, FreeIndex> heaps_;
  std::map<VirtualAddress, Segment> segments_;
};

const Registration<Allocator, BestFit> registration{
    {"best-fit", "The tightest free hole that fits, in segments that grow by chunks", "cases worked by hand"}, chunk};

}  // namespace
}  // namespace mapsim
