// Whether a job that runs has reason to change its setting.
#pragma once

#include "analysis/advise/capacity_search.hpp"

namespace mapsim {

/// Advises the present setting again if the job runs with it, and the advised one saves little memory and little time.
void keep_unless_worth_a_change(Advice& advice, bool has_capacity);

/// If the present setting flushes its cache `flushes` times in `rooms`, which are by run, advises the setting that
/// flushes least there, as long as that halves them. Fills in `advice.stalls`.
void avoid_flushes(Advice& advice, const Demand& demand, std::span<const Bytes> rooms, std::uint64_t flushes);

}  // namespace mapsim
