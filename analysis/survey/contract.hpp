// The contract suite of in-kernel managers.
#pragma once

#include "analysis/check/case.hpp"
#include "analysis/survey/survey.hpp"

namespace mapsim::survey {

/// The simulator of a small GPU, so that blocks of threads also wait for a place.
Venue contract_simulator();

/// Plays the cases of one seed. The rules: `alignment`, `overlap`, `outside`, `spoiled` (a block's bytes changed while
/// it was held), `refused` (null from a heap with ample room), `never-full`, `no-reuse`, `livelock` and `deadlock`.
contract::Breach breach_by(const warps::NamedManager& manager, const Venue& venue, std::uint64_t seed);

/// For `manager:SPEC`, or a SPEC whose name no other kind of policy has; else null. Throws InputError.
std::unique_ptr<warps::NamedManager> manager_to_check(std::string_view text);

struct Verdict {
  std::string manager;
  std::uint64_t cases = 0;
  contract::Breach breach;
  std::string on;  ///< Of the breach.
  std::uint64_t seed = 0;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] Json json() const;
};

/// The seeds from 1, in each venue, up to the first breach. But for a GPU's, each case has a process of its own, so a
/// `crash` or a `hang` of `timeout` seconds is a breach too.
Verdict check_manager(const warps::NamedManager& manager, std::span<const Venue> venues, std::uint64_t seeds,
                      double timeout, const Progress& progress = {});

}  // namespace mapsim::survey
