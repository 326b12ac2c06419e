// What RMM's memory resources share: a life that starts with taking memory, and ends with giving all of it back.
//
// A resource is made at the first request, so that a card too small for it is that request's out-of-memory. RMM cannot
// empty a cache; a program can only destroy the resource. So `empty_cache` does that if nothing is live.
#pragma once

#include "policies/allocator.hpp"
#include "policies/allocators/size_or_share.hpp"

namespace mapsim {

/// Where a resource's first memory is. A trace numbers streams by their handles, and the default has the lowest.
inline constexpr Stream rmm_default_stream{};

inline Bytes of_free_memory(const SizeOrShare& amount, Driver& driver) {
  return round_down(amount.of([&] { return driver.free_memory(); }), block_alignment);
}

/// A Resource has `Options`, which check the settings; `open`, which takes its first memory or is false; `close`;
/// and `is_stream_ordered`. It is given sizes that are multiples of 256 B.
template <class Resource>
class RmmAllocator final : public Allocator {
 public:
  RmmAllocator(Driver& driver, const Settings& settings) : driver_{driver}, options_{settings} {}

  std::optional<Block> allocate(const Request& request) override {
    if (!resource_ && !open()) [[unlikely]] {
      return std::nullopt;
    }
    auto block = resource_->allocate(round_up(request.size, block_alignment), request.stream);
    live_ += block ? 1 : 0;
    return block;
  }

  std::optional<Block> retry(const Request& request) override { return allocate(request); }

  void release(const Block& block, Stream stream) override {
    --live_;
    resource_->release(block, stream);
  }

  void empty_cache() override {
    if (resource_ && live_ == 0) close();
  }

  [[nodiscard]] std::vector<FreeBlock> free_blocks() const override {
    return resource_ ? resource_->free_blocks() : std::vector<FreeBlock>{};
  }

  [[nodiscard]] bool is_stream_ordered() const override { return Resource::is_stream_ordered; }

 private:
  [[gnu::noinline]] bool open() {
    resource_ = std::make_unique<Resource>(driver_, options_);
    if (!resource_->open()) close();
    return resource_ != nullptr;
  }

  void close() {
    resource_->close();
    resource_.reset();
  }

  Driver& driver_;
  typename Resource::Options options_;
  std::unique_ptr<Resource> resource_;
  std::uint64_t live_ = 0;
};

}  // namespace mapsim
