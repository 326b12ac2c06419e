// From the parameters of `torch` to its rules.
#pragma once

#include "core/parameters.hpp"
#include "policies/allocators/torch/config.hpp"
#include "policies/allocators/torch/release.hpp"

namespace mapsim::torch {

/// `settings` are those of `torch`. Both throw InputError.
Release release_of(const Settings& settings);
Config config_from(const Settings& settings);

}  // namespace mapsim::torch
