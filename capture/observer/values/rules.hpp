// The rules that stand in for values that were not computed. docs/dry-run.md lists them.
#pragma once

#include "capture/observer/values/memory.hpp"

namespace mapsim::observer {

namespace rule {
inline constexpr const char* result = "a value that was not computed is taken as 1, or as 0 if it is a whole number";
inline constexpr const char* check = "all() of values that were not computed is taken as true, and any() as false";
inline constexpr const char* kept = "a flag or counter that large tensors update is taken to stay as it was";
inline constexpr const char* indices = "indices that values choose are spread evenly, as are tokens over experts";
inline constexpr const char* random = "the GPU's random numbers are drawn from another generator";
inline constexpr const char* peers = "other ranks are taken to hold the same values as this one";
inline constexpr const char* sent = "a value that another rank sent follows from a guess there";
inline constexpr const char* all_selected = "a mask that was not computed is taken to select every element";
inline constexpr const char* all_distinct =
    "values that were not computed are taken to be all different, and to count once each";
inline constexpr const char* zeros = "a large tensor that is copied to the host reads as zeros there";
inline constexpr const char* blank = "the CPU reads zeros in place of large weights, or of a large tensor from the GPU";
}  // namespace rule

/// Gives the results of a call that could not be computed the values that a rule states, where one does.
void follow_rules(const Call& call);

/// For `nonzero`, `unique` and their like, whose first operand was not computed: the size of the result.
std::int64_t assumed_count(const Call& call);

}  // namespace mapsim::observer
