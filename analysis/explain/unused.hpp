// Where the unused memory of a layout is, and which blocks keep it from the driver.
#pragma once

#include <map>
#include <vector>

#include "analysis/explain/explain.hpp"
#include "analysis/explain/habits.hpp"

namespace mapsim {

struct PinningBlock {
  LayoutBlock block;
  Bytes pinned;
  Bytes segment;
};

/// Whose view it is: memory is stranded if a request like this cannot have it.
struct Viewpoint {
  Buffer request;
  Habits habits;
  Bytes large_page;
  std::vector<bool> is_real_stream;  ///< A profile puts the memory that it knows nothing of on a stream of its own.
  std::vector<bool> is_held_pool;    ///< A private pool that a graph or a MemPool still holds gives nothing back.
};

struct UnusedSurvey {
  UnusedMemory unused;
  Bytes largest_free;    ///< Anywhere.
  Bytes largest_usable;  ///< For the request.
  std::vector<PinningBlock> pinners;
  std::map<Stream, Bytes> stranded;
};

UnusedSurvey survey_unused(const Layout& layout, const Viewpoint& view);

}  // namespace mapsim
