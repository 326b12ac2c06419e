// CuPy's MemoryPool: best fit in a free set for each stream, and a miss asks the driver for just the rounded request.
// A segment keeps its stream for life. Idle segments go back on free_all_blocks, and before a request fails.
//
// CuPy breaks a tie by the address of a Python object, which no model can know. Here the lowest address wins.
#include "policies/allocator.hpp"
#include "policies/allocators/paged_index.hpp"
#include "policies/allocators/per_stream.hpp"
#include "policies/allocators/size_or_share.hpp"

namespace mapsim::policies::cupy {
namespace {

const Parameter<std::string> limit{"limit", "0", "CUPY_GPU_MEMORY_LIMIT: a size, a share of the card, or 0 for none"};

constexpr Bytes unit = 512_B;

class Cupy final : public Allocator {
 public:
  Cupy(Driver& driver, const Settings& settings)
      : driver_{driver}, limit_{SizeOrShare{settings, limit}.of([&] { return driver.total_memory(); })} {
    if (limit_ == 0_B) limit_ = Bytes{~std::uint64_t{0}};
  }

  std::optional<Block> allocate(const Request& request) override {
    const Bytes size = round_up(request.size, unit);
    PagedIndex& holes = holes_[request.stream];
    Span* span = holes.tightest(size);
    if (span == nullptr) return add_segment(size, request.stream);
    holes.erase(span);
    if (span->size > size) holes.insert(spans_.split(span, size));
    span->state = SpanState::used;
    return Block{span->address, size, span->token()};
  }

  /// A request above the limit fails with the cache untouched.
  std::optional<Block> retry(const Request& request) override {
    return round_up(request.size, unit) > limit_ ? std::nullopt : Allocator::retry(request);
  }

  void release(const Block& block, Stream stream) override {
    Span* span = Span::of_token(block.token);
    Owned& owned = segments_[span->heap];
    // CuPy leaves this wait to the program.
    if (stream != owned.stream) driver_.wait(owned.stream, driver_.fence(stream));
    span->state = SpanState::free;
    span = holes_[owned.stream].insert_merged(spans_, span);
    if (!owned.was_idle && span->is_whole_segment()) {
      owned.was_idle = true;
      once_idle_.push_back(span);
    }
  }

  void empty_cache() override {
    for (Span* first : once_idle_) {
      Owned& owned = segments_[first->heap];
      owned.was_idle = false;
      if (!first->is_idle_segment()) continue;
      driver_.free({first->address, first->size, owned.handle});
      total_ -= first->size;
      spare_segments_.push_back(first->heap);
      holes_[owned.stream].erase(first);
      spans_.remove(first);
    }
    once_idle_.clear();
  }

  [[nodiscard]] std::vector<FreeBlock> free_blocks() const override {
    std::vector<FreeBlock> blocks;
    for (const auto& [stream, holes] : holes_) {
      for (const Span* span : holes->list()) blocks.push_back({span->address, span->size, stream});
    }
    return blocks;
  }

 private:
  struct Owned {
    Handle handle{};
    Stream stream{};
    bool was_idle = false;
  };

  std::optional<Block> add_segment(Bytes size, Stream stream) {
    const auto segment = total_ + size <= limit_ ? driver_.malloc(size) : std::nullopt;
    if (!segment) return std::nullopt;
    total_ += size;
    if (spare_segments_.empty()) {
      spare_segments_.push_back(static_cast<std::uint32_t>(segments_.size()));
      segments_.emplace_back();
    }
    const std::uint32_t index = spare_segments_.back();
    spare_segments_.pop_back();
    segments_[index] = {segment->handle, stream};
    Span* span = spans_.add(segment->address, size, 0, index, SpanState::used);
    return Block{span->address, size, span->token()};
  }

  Spans spans_;
  Driver& driver_;
  Bytes limit_;
  Bytes total_;
  PerStream<PagedIndex> holes_;
  std::vector<Owned> segments_;  // By a span's `heap`.
  std::vector<std::uint32_t> spare_segments_;
  std::vector<Span*> once_idle_;  // The first span of each segment that has been idle since the cache was emptied.
};

const Registration<Allocator, Cupy> registration{
    {"cupy", "CuPy's memory pool: best fit for each stream, in segments of just the size that missed",
     "against the real code (CuPy 14.2), address by address, except ties, which CuPy breaks by chance"},
    limit};

}  // namespace
}  // namespace mapsim::policies::cupy
