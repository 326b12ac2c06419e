#include "policies/allocators/planned/arena.hpp"

#include <algorithm>
#include <utility>

namespace mapsim::planned {

Arena::Arena(Driver& driver, Bytes size, Stream stream)
    : driver_{driver},
      stream_{stream},
      page_{round_up(size, driver.granularity() * most_pages) / most_pages},
      pages_(round_up(size, page_) / page_),
      bare_{pages_.size()},
      base_{driver.reserve(page_ * pages_.size(), std::nullopt)} {}

std::optional<Arena::Spot> Arena::spot_for(Bytes offset, Bytes size) const {
  const auto above = used_.lower_bound(offset + size);
  if (above != used_.begin() && std::prev(above)->second > offset) return std::nullopt;
  return above;
}

bool Arena::is_backed(Bytes offset, Bytes size) const {
  if (bare_ == 0) return true;
  for (std::size_t i = offset / page_; page_ * i < offset + size; ++i) {
    if (pages_[i] == Handle::none) return false;
  }
  return true;
}

std::optional<Arena::Spot> Arena::take(Spot above, Bytes offset, Bytes size) {
  for (std::size_t i = offset / page_; bare_ != 0 && page_ * i < offset + size; ++i) {
    if (pages_[i] != Handle::none) continue;
    pages_[i] = driver_.create(page_).value_or(Handle::none);
    if (pages_[i] == Handle::none) return std::nullopt;
    driver_.map(base_ + page_ * i, page_, pages_[i]);
    driver_.set_access(base_ + page_ * i, page_);
    --bare_;
  }
  if (spare_.empty()) return used_.emplace_hint(above, offset, offset + size);
  Used::node_type node = std::move(spare_.back());
  spare_.pop_back();
  node.key() = offset;
  node.mapped() = offset + size;
  return used_.insert(above, std::move(node));
}

void Arena::trim(std::size_t count) {
  bool has_waited = false;
  for (std::size_t i = pages_.size(); count != 0 && i-- != 0;) {
    if (pages_[i] == Handle::none || !spot_for(page_ * i, page_)) continue;
    if (!std::exchange(has_waited, true)) driver_.sync(Stream::any);  // Any stream may have used a block.
    driver_.unmap(base_ + page_ * i, page_);
    driver_.release(std::exchange(pages_[i], Handle::none));
    ++bare_;
    --count;
  }
}

void Arena::close() {
  trim();
  driver_.unreserve(base_, size());
}

void Arena::list_holes(std::vector<FreeBlock>& holes) const {
  const auto add_backed = [&](Bytes from, Bytes to) {
    while (from < to) {
      const bool has_memory = pages_[from / page_] != Handle::none;
      Bytes end = round_down(from, page_) + page_;
      while (end < to && (pages_[end / page_] != Handle::none) == has_memory) end += page_;
      if (has_memory) holes.push_back({base_ + from, std::min(end, to) - from, stream_});
      from = end;
    }
  };
  Bytes from;
  for (const auto& [begin, end] : used_) add_backed(std::exchange(from, end), begin);
  add_backed(from, size());
}

}  // namespace mapsim::planned
