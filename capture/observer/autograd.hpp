// What autograd tells: which tensors an operator saved, and where a backward node was made.
#pragma once

#include "capture/observer/call.hpp"

namespace mapsim::observer {

/// The autograd nodes that this thread makes from now on belong to `place`.
void remember_forward_place(const Place& place);

/// A node of the backward pass starts.
void enter_node(const at::RecordFunction& node);

/// A node that saves a tensor holds a reference to it. So an operator saved those of its tensors that have more
/// references at its end than they had at its start.
class SavedTensors {
 public:
  SavedTensors() = default;
  explicit SavedTensors(const Call& call);

  void label(const Call& call, const std::vector<c10::IValue>& results) const;

 private:
  c10::SmallVector<std::size_t, 8> references_;  // By argument.
};

}  // namespace mapsim::observer
