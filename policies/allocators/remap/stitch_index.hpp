// Finds the tightest free run in any stitch. A stitch whose pages have changed lately is scanned, since it is likely to
// change again. Only the runs of the quiet ones are indexed.
#pragma once

#include <vector>

#include "policies/allocators/remap/view.hpp"

namespace mapsim::remap {

class StitchIndex {
 public:
  /// The stitch is new, or its slots, its order or one of its pages have changed.
  void note_change(View& stitch);
  void remove(View& stitch);

  /// The tightest run of at least `size` that is open to `stream`. No single page may have such a run.
  [[nodiscard]] Place tightest(Bytes size, Stream stream);

 private:
  void stop_scanning(View& stitch);
  void add_runs(View& stitch);

  StreamIndex<View*> runs_;
  std::vector<View*> scanned_;
};

}  // namespace mapsim::remap
