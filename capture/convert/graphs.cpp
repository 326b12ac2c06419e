#include <map>

#include "capture/convert/raw_process.hpp"

namespace mapsim::capture {

void drop_graph_building(RawProcess& process) {
  // Both map to the stream on which the capture began. Other streams join it by waiting for one of its marks.
  std::map<std::uint64_t, std::uint64_t> streams;
  std::map<std::uint64_t, std::uint64_t> marks;
  std::size_t kept = 0;
  for (const Call& call : process.calls) {
    if (call.kind == Kind::graph_begin) streams[call.stream] = call.stream;
    if (call.kind == Kind::graph_end) {
      const auto began_here = [&](const auto& entry) { return entry.second == call.stream; };
      std::erase_if(streams, began_here);
      std::erase_if(marks, began_here);
    }
    if (call.kind == Kind::wait_mark && marks.contains(call.address)) streams[call.stream] = marks[call.address];

    const bool allocates = call.kind == Kind::alloc && static_cast<Source>(call.extra) == Source::pool;
    const bool is_ordered = allocates || (call.kind == Kind::free && call.extra != 0) || call.kind == Kind::mark ||
                            call.kind == Kind::wait_mark || (call.kind >= Kind::pointer && call.kind <= Kind::prefetch);
    const auto origin = streams.find(call.stream);
    if (!is_ordered || origin == streams.end()) {
      process.calls[kept++] = call;
    } else if (call.kind == Kind::mark) {
      marks[call.address] = origin->second;
    } else if (allocates) {
      process.note("a CUDA graph allocates memory of its own, which the trace lacks");
    }
  }
  process.calls.resize(kept);
}

}  // namespace mapsim::capture
