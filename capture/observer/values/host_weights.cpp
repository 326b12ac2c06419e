#include "capture/observer/values/host_weights.hpp"

#include <ATen/ops/empty.h>
#include <torch/library.h>

#include <map>

#include "capture/observer/observer.hpp"
#include "capture/observer/values/evaluation.hpp"
#include "capture/observer/values/rules.hpp"

namespace mapsim::observer {
namespace {

/// What is known of stretches of host memory. A slice of a mapped file is a storage of its own, so they go by address.
class HostRanges {
 public:
  static HostRanges& get() {
    static auto* const ranges = new HostRanges;
    return *ranges;
  }

  void set(c10::StorageImpl& storage, HostContents contents) {
    const auto start = reinterpret_cast<std::uint64_t>(storage.data());
    const std::lock_guard lock{mutex_};
    ranges_.erase(ranges_.lower_bound(start), ranges_.lower_bound(start + storage.nbytes()));
    if (contents == HostContents::ordinary) return;
    ranges_.emplace(
        start, Range{storage.nbytes(), Weak{c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(&storage)}, contents});
  }

  HostContents of(const Tensor& tensor) {
    if (!tensor.is_cpu() || !has_memory(tensor)) return HostContents::ordinary;
    const std::lock_guard lock{mutex_};
    const auto after = ranges_.upper_bound(address_of(tensor));
    if (after == ranges_.begin()) return HostContents::ordinary;
    const auto& [start, range] = *std::prev(after);
    return address_of(tensor) - start < range.size && !range.storage.expired() ? range.contents
                                                                               : HostContents::ordinary;
  }

 private:
  using Weak = c10::weak_intrusive_ptr<c10::StorageImpl>;
  struct Range {
    std::size_t size;
    Weak storage;
    HostContents contents;
  };

  std::mutex mutex_;
  std::map<std::uint64_t, Range> ranges_;
};

bool is_large_on_host(const Tensor& tensor) {
  return tensor.is_cpu() && has_memory(tensor) && tensor.is_floating_point() && tensor.nbytes() > most_computed_floats;
}

bool is_blank(const Tensor& tensor) { return HostRanges::get().of(tensor) == HostContents::blank; }
bool is_unneeded(const Tensor& tensor) {
  return is_large_on_host(tensor) && HostRanges::get().of(tensor) >= HostContents::model_file;
}
bool is_whole(const Tensor& tensor) { return tensor.nbytes() == tensor.storage().nbytes(); }

Tensor leave_blank(const Tensor& tensor) {
  if (tensor.is_non_overlapping_and_dense()) the_observer->stand_in->blank(tensor.data_ptr(), tensor.nbytes());
  set_host_contents(*tensor.storage().unsafeGetStorageImpl(), HostContents::blank);
  return tensor;
}

std::optional<Tensor> skip_joining(const Tensors& parts, std::int64_t dimension) {
  const auto is_alike = [&](const Tensor& part) {
    return is_unneeded(part) && part.sizes() == parts[0].sizes() && part.scalar_type() == parts[0].scalar_type();
  };
  if (parts.empty() || !std::all_of(parts.begin(), parts.end(), is_alike)) return std::nullopt;
  std::vector<std::int64_t> sizes = parts[0].sizes().vec();
  sizes.at(c10::maybe_wrap_dim(dimension, parts[0].dim())) *= std::ssize(parts);
  return leave_blank(at::empty(sizes, parts[0].options()));
}

std::optional<Tensor> skip_copy(const Tensor& target, const Tensor& source) {
  if (is_unneeded(source) || (is_parameter(target) && HostRanges::get().of(source) == HostContents::other_file))
    return leave_blank(target);
  if (is_whole(target) && is_blank(target))
    set_host_contents(*target.storage().unsafeGetStorageImpl(), HostContents::ordinary);
  return std::nullopt;
}

/// The result of an operator that is skipped.
std::optional<Tensor> skip(std::string_view name, c10::ArrayRef<c10::IValue> arguments) {
  if (name == "aten::cat") return skip_joining(arguments[0].toTensorVector(), arguments[1].toInt());
  const Tensor& target = arguments[0].toTensor();
  if (!is_large_on_host(target)) return std::nullopt;
  if (name == "aten::copy_") return skip_copy(target, arguments[1].toTensor());
  if (is_any(name, {"aten::normal_", "aten::uniform_"}) && is_parameter(target)) return leave_blank(target);
  return is_blank(target) && is_parameter(target) ? std::optional{target} : std::nullopt;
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

void set_host_contents(c10::StorageImpl& storage, HostContents contents) { HostRanges::get().set(storage, contents); }

void watch_host_operator(const Call& call, const std::vector<c10::IValue>& results) {
  bool reads_blank = false;
  for (const c10::IValue& argument : call.arguments)
    for_each_tensor(argument, [&](const Tensor& it) { reads_blank |= is_blank(it); });
  if (!reads_blank) return;
  bool stays_blank = false;
  for (const c10::IValue& result : results)
    for_each_tensor(result, [&](const Tensor& it) { stays_blank |= is_blank(it) || !it.is_cpu(); });
  const auto has = [&](const char* part) { return call.name.find(part) != std::string::npos; };
  const bool takes_shape_only = has("_like") || has("::new_") || has("::is_") || has("::_has_") || has("::set_");
  if (!stays_blank && !takes_shape_only) guess(rule::blank);
}

}  // namespace mapsim::observer
