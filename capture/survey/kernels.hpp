// What the survey's GPU library gives mapsim. Only plain data crosses, since it has a C++ runtime of its own.
#pragma once

#include "policies/device/errands.hpp"

namespace mapsim::capture {

/// Each works on the current context, and returns null or what went wrong: `a kernel: ...` after a crash.
struct SurveyKernels {
  const char* (*open)(const char* name, const char* variant, device::Wide heap, void** manager);
  const char* (*run)(void* manager, device::Errand* errands, std::size_t count, const device::Kernel* kernel,
                     device::Tally* tally, double* seconds);
  const char* (*write)(const device::Errand* errands, std::size_t count, double* seconds);
  void (*close)(void* manager);
};

}  // namespace mapsim::capture

extern "C" __attribute__((visibility("default"))) const mapsim::capture::SurveyKernels* mapsim_survey_kernels();
