// Large weights on the host take no time and no memory in a dry run. Their random fills are skipped, and so is what
// copies or scales them afterwards. Pages that nobody touches cost nothing, and read as zeros.
#pragma once

#include <c10/core/StorageImpl.h>

namespace mapsim::observer {

void spare_host_weights();

/// For a mapped checkpoint: copies of its large floating-point tensors are skipped too.
void ignore_contents(c10::StorageImpl& storage);

}  // namespace mapsim::observer
