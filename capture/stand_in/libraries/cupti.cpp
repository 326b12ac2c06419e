// There is nothing to profile, so PyTorch's profiler goes on with the CPU's activity alone.
#include "capture/stand_in/state.hpp"

/// CUPTI_ERROR_NOT_INITIALIZED, as on a machine with no driver.
#define MAPSIM_CANNOT_PROFILE(name) \
  MAPSIM_CUDA_CALL cupti##name() { return 15; }

MAPSIM_CANNOT_PROFILE(ActivityDisable)
MAPSIM_CANNOT_PROFILE(ActivityEnable)
MAPSIM_CANNOT_PROFILE(ActivityEnableCudaEventDeviceTimestamps)
MAPSIM_CANNOT_PROFILE(ActivityEnableDriverApi)
MAPSIM_CANNOT_PROFILE(ActivityEnableRuntimeApi)
MAPSIM_CANNOT_PROFILE(ActivityFlushAll)
MAPSIM_CANNOT_PROFILE(ActivityPopExternalCorrelationId)
MAPSIM_CANNOT_PROFILE(ActivityPushExternalCorrelationId)
MAPSIM_CANNOT_PROFILE(ActivityRegisterCallbacks)
MAPSIM_CANNOT_PROFILE(ActivityRegisterTimestampCallback)
MAPSIM_CANNOT_PROFILE(ActivitySetAttribute)
MAPSIM_CANNOT_PROFILE(EnableCallback)
MAPSIM_CANNOT_PROFILE(EnableDomain)
MAPSIM_CANNOT_PROFILE(Finalize)
MAPSIM_CANNOT_PROFILE(Subscribe)
MAPSIM_CANNOT_PROFILE(Unsubscribe)
