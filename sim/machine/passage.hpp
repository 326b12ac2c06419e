// Verifies a migration's claim that all a kernel touches passes through the nearest tier, and charges for the passage.
//
// Bytes have passed through if they left the nearest tier while the policy prepared the kernel. The nearest tier serves
// those once. It serves their further touches only as far as its capacity could have held them. Any other touch of a
// far byte is a miss: the tier that holds the byte serves it, unless the policy has paid for it as thrashing.
#pragma once

#include <array>

#include "core/error.hpp"
#include "sim/machine/residence.hpp"

namespace mapsim {

/// A migration said that data is in the nearest tier, and it never was.
class NotResidentError : public ContractError {
 public:
  using ContractError::ContractError;
};

class Passage {
 public:
  /// The residence's moves from `first_move` on were made for this launch.
  /// It adds to those moves the thrashing, and the way out of what the kernel writes. Throws NotResidentError.
  Passage(Residence& residence, const Launch& launch, std::size_t first_move);

  /// The traffic of `use` to `part` that a far tier serves.
  [[nodiscard]] double far_bytes(const Use& use, Range part) const;

 private:
  struct FarPart {
    Range range;
    std::size_t tier = 0;
    bool has_passed = false;
  };

  template <class Visit>
  void each_far(Range range, const Visit& visit) const;
  void verify(const Launch& launch) const;
  void write_back(std::span<const Use> uses);
  [[nodiscard]] double repeats_that_miss(std::span<const Use> uses) const;
  [[nodiscard]] double misses_in(const Use& use, const FarPart& part) const;
  void cover_misses(std::span<const Use> uses);

  Residence& residence_;
  RangeMap<Timing> departures_;
  double missed_share_ = 0;                 // Of the repeated touches of bytes that passed through.
  std::array<double, 2> covered_shares_{};  // Of the reads and the writes that miss: what thrashing pays for.
};

}  // namespace mapsim
