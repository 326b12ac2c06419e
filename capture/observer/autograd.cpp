#include "capture/observer/autograd.hpp"

#include <ATen/SequenceNumber.h>

#include <deque>

#include "capture/observer/blocks.hpp"

namespace mapsim::observer {
namespace {

/// No graph that is still alive has more nodes than this.
constexpr std::size_t most_places = std::size_t{1} << 20U;

struct ForwardPlaces {
  static ForwardPlaces& get() {
    static auto* const places = new ForwardPlaces;
    return *places;
  }

  std::mutex mutex;
  /// By thread: the number of the first node of each place.
  std::unordered_map<std::uint64_t, std::deque<std::pair<std::uint64_t, Place>>> by_thread;
};

bool shares_memory_with_argument(const Tensor& result, const Call& call) {
  return std::any_of(call.arguments.begin(), call.arguments.end(), [&](const c10::IValue& argument) {
    return argument.isTensor() && argument.toTensor().defined() && has_memory(argument.toTensor()) &&
           argument.toTensor().is_alias_of(result);
  });
}

}  // namespace

void remember_forward_place(const Place& place) {
  const std::lock_guard lock{ForwardPlaces::get().mutex};
  auto& places = ForwardPlaces::get().by_thread[at::RecordFunction::currentThreadId()];
  const std::uint64_t node = at::sequence_number::peek();
  if (!places.empty() && places.back().first == node) places.pop_back();
  places.emplace_back(node, place);
  if (places.size() > most_places) places.pop_front();
}

void enter_node(const at::RecordFunction& node) {
  const std::lock_guard lock{ForwardPlaces::get().mutex};
  const auto& places = ForwardPlaces::get().by_thread[node.forwardThreadId()];
  const auto after = std::upper_bound(places.begin(), places.end(), static_cast<std::uint64_t>(node.seqNr()),
                                      [](std::uint64_t number, const auto& entry) { return number < entry.first; });
  Thread& thread = this_thread();
  thread.place = thread.forward = after == places.begin() ? Place{} : std::prev(after)->second;
}

/// The dispatcher holds one more reference to each argument now than it will at the end.
SavedTensors::SavedTensors(const Call& call) {
  for (const c10::IValue& argument : call.arguments)
    references_.push_back(argument.isTensor() ? argument.toTensor().use_count() - 1 : 0);
}

void SavedTensors::label(const Call& call, const std::vector<c10::IValue>& results) const {
  if (references_.empty()) return;
  bool has_node = false;
  for (const c10::IValue& value : results) {
    if (!value.isTensor() || !value.toTensor().defined() || !is_on_gpu(value.toTensor())) continue;
    const Tensor& result = value.toTensor();
    if (shares_memory_with_argument(result, call)) return;  // A view holds its base, too.
    has_node |= result.requires_grad();
    if (!result.is_view() && result.storage().use_count() > 1) observer::label(result, Purpose::activations);
  }
  for (std::size_t i = 0; has_node && i < references_.size(); ++i) {
    if (!call.arguments[i].isTensor()) continue;
    const Tensor& argument = call.arguments[i].toTensor();
    const bool is_held_for_gradient = argument.defined() && argument.requires_grad() && argument.is_leaf();
    if (argument.defined() && !is_held_for_gradient && argument.use_count() > references_[i])
      observer::label(argument, Purpose::activations);
  }
}

}  // namespace mapsim::observer
