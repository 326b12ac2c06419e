#include "capture/stand_in/libraries/library.hpp"

#include <map>

#include "capture/stand_in/unanswered.hpp"

namespace mapsim::stand_in {
namespace {

struct LibraryStreams {
  static LibraryStreams& get() {
    static auto* const streams = new LibraryStreams;
    return *streams;
  }

  std::mutex mutex;
  std::map<Handle, Handle> by_handle;
};

}  // namespace

int create_library(Handle* handle) {
  *handle = new_library_handle();
  return 0;
}

int set_stream(Handle handle, Handle stream) {
  const std::lock_guard lock{LibraryStreams::get().mutex};
  LibraryStreams::get().by_handle[handle] = stream;
  return 0;
}

Handle stream_of(Handle handle) {
  const std::lock_guard lock{LibraryStreams::get().mutex};
  return LibraryStreams::get().by_handle[handle];
}

int compute(Handle handle) {
  launch(stream_of(handle));
  return 0;
}

int unknown_size(std::size_t* size, const std::string& what) {
  guess((what + " is unknown, and left out").c_str());
  *size = 0;
  return 0;
}

}  // namespace mapsim::stand_in
