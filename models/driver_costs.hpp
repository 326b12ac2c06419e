// How long the driver's calls take.
#pragma once

#include "core/units.hpp"

namespace mapsim {

struct CallCost {
  double seconds = 0;
  double seconds_per_mib = 0;

  [[nodiscard]] double of(Bytes size) const {
    return seconds + seconds_per_mib * static_cast<double>(size.count) * 0x1p-20;
  }
};

/// The defaults are assumed, not measured by this project: straight lines through published medians for an RTX 4050
/// (docs/driver.md). Other machines differ severalfold.
struct DriverCosts {
  CallCost malloc{223e-6, 0.1e-6};
  CallCost free{75e-6, 0.37e-6};
  CallCost reserve{10e-6};
  CallCost unreserve{10e-6};
  CallCost create{71e-6};
  CallCost map{3.4e-6};
  CallCost set_access{91e-6, 0.036e-6};  ///< For each mapping.
  CallCost unmap{37e-6};                 ///< For each mapping.
  CallCost release{26e-6, 0.37e-6};
};

}  // namespace mapsim
