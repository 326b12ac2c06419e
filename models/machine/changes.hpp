// Changes to single keys of a machine, as in `memory.cxl.latency=400ns` or `memory.hbm*.capacity=20GiB`.
#pragma once

#include "models/machine/sheet.hpp"

namespace mapsim {

/// A `*` in a part's name stands for any text. Returns a note for each key that was changed in only some of the parts
/// whose names differ by a number alone. Throws InputError if a change names no part.
std::vector<std::string> apply_changes(Sheet& sheet, std::span<const std::string> changes);

}  // namespace mapsim
