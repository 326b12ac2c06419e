#include "capture/observer/values/memory.hpp"

#include <ATen/ops/from_blob.h>

#include "capture/observer/values/peers.hpp"

namespace mapsim::observer {

bool is_small(const Tensor& tensor) {
  const std::uint64_t most = is_fractional(tensor.scalar_type()) ? most_computed_floats : most_computed_integers;
  return has_memory(tensor) && tensor.nbytes() <= most && (tensor.is_cpu() || tensor.storage().nbytes() <= most);
}

Values values_in(Block& block) {
  if (!block.contents.awaited.empty()) fetch_mail(block);
  const Contents& contents = block.contents;
  return contents.is_written_by_graph || !contents.values.are_there() ? absent : contents.values;
}

Values values_of(const Tensor& tensor) {
  if (!tensor.key_set().has(c10::DispatchKey::Python) && tensor.numel() == 0) return computed;
  if (!is_small(tensor) || tensor.is_conj() || tensor.is_neg()) return absent;
  if (tensor.is_cpu()) return computed;
  const auto block = block_of(tensor);
  return block ? values_in(*block) : absent;
}

/// A program that fills a new block piece by piece is taken to read only what it has written.
void set_values(Block& block, std::uint64_t size, const Values& values) {
  Contents& contents = block.contents;
  if (size >= block.size) contents.awaited.clear();
  const bool replaces = size >= block.size || contents.values.knowledge == Knowledge::unwritten;
  contents.values = replaces ? values : contents.values.with(values);
}

void set_values(const Tensor& tensor, const Values& values) {
  if (const auto block = block_of(tensor); block && tensor.numel() != 0) set_values(*block, tensor.nbytes(), values);
}

Tensor on_host(const Tensor& tensor) {
  if (!tensor.is_cuda()) return tensor;
  return at::from_blob(const_cast<void*>(tensor.const_data_ptr()), tensor.sizes(), tensor.strides(),
                       tensor.scalar_type());
}

Tensor on_host(const void* address, std::size_t bytes, at::ScalarType type) {
  return at::from_blob(const_cast<void*>(address), {static_cast<std::int64_t>(bytes / c10::elementSize(type))}, type);
}

}  // namespace mapsim::observer
