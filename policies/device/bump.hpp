// The baseline: one offset that only grows. This is Reg-Eff's variant A (Vinkler and Havran, 2014).
//
// Departure: lanes add their sizes up first, and one of them moves the offset, as nvcc arranges for the original.
#pragma once

#include "manager.hpp"
#include "together.hpp"

namespace mapsim::device {

template <class L>
class Bump : public Design {
 public:
  static constexpr About about{"bump", "", "One atomic offset that never frees: the baseline",
                               "Against published times on a TITAN V"};
  static constexpr Reuse reuse = Reuse::never;

  MAPSIM_ANYWHERE explicit Bump(Heap heap) : offset_{heap.cut<Wide>()}, heap_{heap} {}

  [[nodiscard]] MAPSIM_DEVICE Wide malloc(Wide size) const {
    size = rounded(size, alignment);
    const Lanes lanes = L::peers(address_of(offset_));
    const Sums sums = L::sum(lanes, size);
    const Wide offset = by_leader<L>(lanes, [&] { return L::add(offset_, sums.total); }) + sums.before;
    return offset + size <= heap_.bytes ? heap_.start + offset : 0;
  }

  MAPSIM_DEVICE void free(Wide /*block*/) const {}

 private:
  Wide* offset_;
  Heap heap_;
};

}  // namespace mapsim::device
