// The values of tensors on the stand-in, whose memory the CPU can reach.
#pragma once

#include "capture/observer/blocks.hpp"

namespace mapsim::observer {

/// Up to these sizes, a block's values are computed. Whole numbers and masks steer programs, and cost little.
inline constexpr std::uint64_t most_computed_floats = std::uint64_t{1} << 20U;
inline constexpr std::uint64_t most_computed_integers = std::uint64_t{8} << 20U;

inline constexpr Values computed{Knowledge::computed};
inline constexpr Values absent{Knowledge::absent};

inline bool is_fractional(at::ScalarType type) { return c10::isFloatingType(type) || c10::isComplexType(type); }
bool is_small(const Tensor& tensor);

/// These two wait for what another rank sends there.
Values values_in(Block& block);
Values values_of(const Tensor& tensor);

/// `size` bytes of the block were written.
void set_values(Block& block, std::uint64_t size, const Values& values);
void set_values(const Tensor& tensor, const Values& values);

/// The same memory as a tensor of the CPU.
Tensor on_host(const Tensor& tensor);
Tensor on_host(const void* address, std::size_t bytes, at::ScalarType type);

/// While one lives, operators go straight to their kernels, unseen by the observer, autograd and any mode.
struct Unobserved {
  at::DisableRecordFunctionGuard records;
  c10::impl::ForceDispatchKeyGuard keys{
      c10::DispatchKeySet{c10::DispatchKey::BackendSelect},
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset};
};

}  // namespace mapsim::observer
