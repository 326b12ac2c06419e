// Take the tightest hole that fits, so that large holes stay whole; the lowest address wins a tie. Each stream and
// pool has holes of its own, so reuse never has to wait. Idle segments go back on empty_cache and before giving up.
#include <algorithm>
#include <map>

#include "policies/allocator.hpp"
#include "policies/allocators/free_index.hpp"
#include "policies/allocators/paged_index.hpp"

namespace mapsim::policies::best_fit {
namespace {

const Parameter<Bytes> chunk{"chunk", 32_MiB, {2_MiB, 1_TiB}, "Grow by multiples of this, rounded up to 2 MiB"};

/// Both indexes give the same answers. The rings are faster while the spans fit the processor's cache, and the pages
/// after that, so a heap that grows large moves from one to the other.
class Holes {
 public:
  void insert(Span* span) { is_paged_ ? pages_.insert(span) : rings_.insert(span); }
  void erase(Span* span) { is_paged_ ? pages_.erase(span) : rings_.erase(span); }
  Span* tightest(Bytes size) { return is_paged_ ? pages_.tightest(size) : rings_.tightest(size); }
  [[nodiscard]] bool is_empty() const { return rings_.is_empty() && pages_.is_empty(); }
  [[nodiscard]] std::vector<Span*> list() const { return is_paged_ ? pages_.list() : rings_.list(); }

  Span* give(Spans& spans, Span* span) {
    if (!is_paged_ && rings_.is_crowded()) [[unlikely]] {
      move_to_pages();
    }
    span->state = SpanState::free;
    return is_paged_ ? pages_.insert_merged(spans, span) : rings_.insert_merged(spans, span);
  }

 private:
  [[gnu::noinline]] void move_to_pages() {
    for (Span* span : rings_.list()) {
      rings_.erase(span);
      pages_.insert(span);
    }
    is_paged_ = true;
  }

  bool is_paged_ = false;
  FreeIndex rings_;
  PagedIndex pages_;
};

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
    spans_.note(heaps_[span->heap].give(spans_, span));
  }

  void empty_cache() override {
    std::vector<Span*> idle = spans_.review_idle_segments();
    std::ranges::stable_sort(idle, {}, [](const Span* span) { return std::pair{span->heap, span->size}; });
    for (Span* span : idle) {
      driver_.free(segments_.extract(span->address).mapped());
      const auto heap = heaps_.find(span->heap);
      heap->second.erase(span);
      if (heap->second.is_empty()) heaps_.erase(heap);
      spans_.remove(span);
    }
  }

  std::optional<std::vector<Block>> adopt(const Layout& layout, std::span<const Handle> handles) override {
    std::vector<Block> blocks;
    for (std::size_t i = 0; i < layout.size(); ++i) {
      const LayoutSegment& segment = layout[i];
      if (segment.expandable) return std::nullopt;
      const std::uint32_t heap = heap_of({{}, segment.stream, segment.pool});
      Span* hole = add_segment({segment.address, segment.size, handles[i]}, heap);
      heaps_[heap].insert(hole);
      spans_.note(hole);
      for (const LayoutBlock& block : segment.blocks) {
        const Bytes size = std::min(round_up(block.requested, block_alignment), block.size);
        const auto [used, rest] = spans_.cut_out(heaps_[heap], hole, block.address, size);
        blocks.push_back({used->address, size, used->token()});
        if (rest == nullptr) break;
        hole = rest;
      }
    }
    return blocks;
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

  Span* add_segment(const Segment& segment, std::uint32_t heap) {
    segments_.emplace(segment.address, segment);
    return spans_.add(segment.address, segment.size, segment.address.value, heap, SpanState::free);
  }

  std::optional<Block> place(const Request& request, Bytes step) {
    Holes& holes = heaps_[heap_of(request)];
    const Bytes size = round_up(request.size, block_alignment);
    Span* span = holes.tightest(size);
    if (span != nullptr) {
      holes.erase(span);
    } else if (const auto segment = driver_.malloc(round_up(size, step))) {
      span = add_segment(*segment, heap_of(request));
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
  std::map<std::uint32_t, Holes> heaps_;
  std::map<VirtualAddress, Segment> segments_;
};

const Registration<Allocator, BestFit> registration{
    {"best-fit", "The tightest free hole that fits, in segments that grow by chunks", "cases worked by hand"}, chunk};

}  // namespace
}  // namespace mapsim::policies::best_fit
