// What the stand-ins for cuBLAS, cuDNN, cuSOLVER, cuSPARSE and cuFFT share.
#pragma once

#include <span>

#include "capture/stand_in/state.hpp"

/// A call that computes, on the stream of the handle that is its first argument.
#define MAPSIM_COMPUTES(name) \
  MAPSIM_CUDA_CALL name(mapsim::stand_in::Handle handle) { return mapsim::stand_in::compute(handle); }

/// A query for a workspace that only the library on a GPU can answer. `place` counts the arguments before the size.
#define MAPSIM_UNKNOWN_SIZE(name, place, Size, what)                                                              \
  MAPSIM_CUDA_CALL name(void* a, void* b, void* c, void* d, void* e, void* f, void* g, void* h, void* i, void* j, \
                        void* k, void* l, void* m, void* n, void* o, void* p, void* q, void* r, void* s) {        \
    const std::array arguments{a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s};                          \
    return mapsim::stand_in::unknown_sizes<Size>(std::span{arguments}.subspan(place), what);                      \
  }

namespace mapsim::stand_in {

int create_library(Handle* handle);
int set_stream(Handle handle, Handle stream);
Handle stream_of(Handle handle);
int compute(Handle handle);

/// Two sizes in a row, of which the caller may want only one.
struct TwoSizes {};

/// Answers 0, and lists `what` among the guesses.
int unknown_size(std::size_t* size, const std::string& what);

template <class Size>
int unknown_sizes(std::span<void* const> places, const char* what) {
  std::size_t unknown = 0;
  unknown_size(&unknown, what);
  if constexpr (std::is_same_v<Size, TwoSizes>) {
    for (void* const place : places.first(2)) {
      if (place != nullptr) *static_cast<std::size_t*>(place) = unknown;
    }
  } else {
    *static_cast<Size*>(places[0]) = static_cast<Size>(unknown);
  }
  return 0;
}

}  // namespace mapsim::stand_in
