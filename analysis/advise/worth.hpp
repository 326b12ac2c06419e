// Whether a job that runs has reason to change its setting.
#pragma once

#include "analysis/advise/capacity_search.hpp"

namespace mapsim {

/// Advises the present setting again if the job runs with it, and the advised one saves little memory and little time.
void keep_unless_worth_a_change(Advice& advice, bool has_capacity);

/// If the advised setting flushes its cache often in `rooms`, which are by run, advises the one that flushes least
/// there, as long as that halves the flushes. `flushes_now` are the present setting's, as recorded or replayed.
void avoid_flushes(Advice& advice, const Demand& demand, std::span<const Bytes> rooms, std::uint64_t flushes_now);

}  // namespace mapsim
