#include "traces/symbols.hpp"

#include <algorithm>

namespace mapsim {
namespace {

template <class T>
std::span<const T> sequence(const std::vector<T>& items, const std::vector<std::size_t>& bounds, std::size_t id) {
  return {items.data() + bounds[id], bounds[id + 1] - bounds[id]};
}

template <class T>
std::uint32_t intern_sequence(std::span<const T> wanted, std::vector<T>& items, std::vector<std::size_t>& bounds,
                              FlatMap& ids) {
  if (wanted.empty()) return 0;
  return ids.intern(
      hash_of(wanted), [&](std::uint32_t id) { return std::ranges::equal(sequence(items, bounds, id), wanted); },
      [&] {
        items.insert(items.end(), wanted.begin(), wanted.end());
        bounds.push_back(items.size());
        return static_cast<std::uint32_t>(bounds.size() - 2);
      });
}

}  // namespace

TextId Symbols::intern(std::string_view text) {
  return TextId{intern_sequence(std::span{text}, characters_, text_bounds_, text_ids_)};
}

FrameId Symbols::intern(const Frame& frame) {
  if (frame == Frame{}) return FrameId::unknown;
  return FrameId{frame_ids_.intern(
      hash_of(std::span{&frame, 1}), [&](std::uint32_t id) { return frames_[id] == frame; },
      [&] {
        frames_.push_back(frame);
        return static_cast<std::uint32_t>(frames_.size() - 1);
      })};
}

StackId Symbols::intern(std::span<const FrameId> stack) {
  return StackId{intern_sequence(stack, stack_frames_, stack_bounds_, stack_ids_)};
}

std::string_view Symbols::operator[](TextId id) const {
  const auto text = sequence(characters_, text_bounds_, index_of(id));
  return {text.data(), text.size()};
}

std::span<const FrameId> Symbols::operator[](StackId id) const {
  return sequence(stack_frames_, stack_bounds_, index_of(id));
}

}  // namespace mapsim
