#include "capture/observer/values/host_weights.hpp"

#include <ATen/ops/empty.h>
#include <torch/library.h>

#include <map>

#include "capture/observer/observer.hpp"
#include "capture/observer/values/memory.hpp"

namespace mapsim::observer {
namespace {

/// The storages whose values nobody needs. A slice of a mapped file is a storage of its own, so they go by address.
class IgnoredRanges {
 public:
  static IgnoredRanges& get() {
    static auto* const ranges = new IgnoredRanges;
    return *ranges;
  }

  void add(c10::StorageImpl& storage) {
    const auto start = reinterpret_cast<std::uint64_t>(storage.data());
    const std::lock_guard lock{mutex_};
    ranges_.erase(ranges_.lower_bound(start), ranges_.lower_bound(start + storage.nbytes()));
    ranges_.emplace(start, Range{storage.nbytes(), Weak{c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(&storage)}});
  }

  bool holds(const Tensor& tensor) {
    const std::lock_guard lock{mutex_};
    const auto after = ranges_.upper_bound(address_of(tensor));
    if (after == ranges_.begin()) return false;
    const auto& [start, range] = *std::prev(after);
    return address_of(tensor) - start < range.size && !range.storage.expired();
  }

 private:
  using Weak = c10::weak_intrusive_ptr<c10::StorageImpl>;
  struct Range {
    std::size_t size;
    Weak storage;
  };

  std::mutex mutex_;
  std::map<std::uint64_t, Range> ranges_;
};

bool is_large_on_host(const Tensor& tensor) {
  return tensor.is_cpu() && has_memory(tensor) && tensor.is_floating_point() && tensor.nbytes() > most_computed_floats;
}

bool is_ignored(const Tensor& tensor) { return is_large_on_host(tensor) && IgnoredRanges::get().holds(tensor); }

void leave_blank(const Tensor& tensor) {
  if (tensor.is_non_overlapping_and_dense()) the_observer->stand_in->blank(tensor.data_ptr(), tensor.nbytes());
  if (tensor.nbytes() == tensor.storage().nbytes()) IgnoredRanges::get().add(*tensor.storage().unsafeGetStorageImpl());
}

/// The result of an operator that is skipped.
std::optional<Tensor> skip(std::string_view name, c10::ArrayRef<c10::IValue> arguments) {
  if (name == "aten::cat") {
    const Tensors parts = arguments[0].toTensorVector();
    const auto is_alike = [&](const Tensor& part) {
      return is_ignored(part) && part.sizes() == parts[0].sizes() && part.scalar_type() == parts[0].scalar_type();
    };
    if (parts.empty() || !std::all_of(parts.begin(), parts.end(), is_alike)) return std::nullopt;
    std::vector<std::int64_t> sizes = parts[0].sizes().vec();
    sizes.at(c10::maybe_wrap_dim(arguments[1].toInt(), parts[0].dim())) *= std::ssize(parts);
    const Tensor whole = at::empty(sizes, parts[0].options());
    leave_blank(whole);
    return whole;
  }
  const Tensor& target = arguments[0].toTensor();
  if (!is_large_on_host(target)) return std::nullopt;
  if (!is_any(name, {"aten::normal_", "aten::uniform_", "aten::copy_"}))
    return is_ignored(target) ? std::optional{target} : std::nullopt;
  if (!is_parameter(target) && !is_ignored(name == "aten::copy_" ? arguments[1].toTensor() : target))
    return std::nullopt;
  leave_blank(target);
  return target;
}

void skip_or_run(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const std::size_t count = handle.schema().arguments().size();
  const auto result =
      the_observer->is_active ? skip(handle.schema().name(), torch::jit::last(*stack, count)) : std::nullopt;
  if (!result)
    return handle.redispatchBoxed(
        keys & c10::DispatchKeySet{c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect}, stack);
  torch::jit::drop(*stack, count);
  stack->emplace_back(*result);
}

}  // namespace

/// BackendSelect comes just before the CPU's own kernel, and these operators have nothing there.
void spare_host_weights() {
  auto* const library =
      new torch::Library{torch::Library::IMPL, "aten", c10::DispatchKey::BackendSelect, __FILE__, __LINE__};
  for (const char* name : {"normal_", "uniform_", "erfinv_", "clamp_", "mul_.Tensor", "add_.Tensor", "copy_", "cat"})
    library->impl(name, torch::CppFunction::makeFromBoxedFunction<&skip_or_run>());
}

void ignore_contents(c10::StorageImpl& storage) { IgnoredRanges::get().add(storage); }

}  // namespace mapsim::observer
