// What CUPTI gained after 13.0, declared here so that a recorder built with an older toolkit serves a newer driver.
// The ids and layouts are those of CUPTI 13.5's headers, and later releases keep them.
#pragma once

#include <cuda.h>
#include <cupti.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace mapsim::capture::later {

// A call's per-thread twin has the next id.
inline constexpr CUpti_CallbackId copy_with_attributes = 837;      // cuMemcpyWithAttributesAsync
inline constexpr CUpti_CallbackId copy_box_with_attributes = 839;  // cuMemcpy3DWithAttributesAsync
inline constexpr CUpti_CallbackId begin_recapture = 846;           // cuStreamBeginRecaptureToGraph
inline constexpr std::size_t id_count = begin_recapture + 2;

// The handlers find a call's fields by CUDA's names.
// NOLINTBEGIN(readability-identifier-naming)
struct CopyWithAttributes {
  CUdeviceptr dst;
  CUdeviceptr src;
  std::size_t ByteCount;
  void* attr;
  CUstream hStream;
};

#if CUDA_VERSION >= 12080
struct CopyBoxWithAttributes {
  CUDA_MEMCPY3D_BATCH_OP* op;
  unsigned long long flags;
  CUstream hStream;
};
#endif

/// Only its first field is read.
struct BeginRecapture {
  CUstream hStream;
};
// NOLINTEND(readability-identifier-naming)

/// From this version, with driver 610, several tools can share CUPTI if all of them use its `_v2` functions.
inline constexpr std::uint32_t first_shared_version = 130300;

struct SubscriberParameters {
  std::size_t size = sizeof(SubscriberParameters);
  const char* name = nullptr;
  char* holder = nullptr;
  std::size_t holder_size = 0;
  std::uint8_t allow_multiple_subscribers = 0;
  std::array<std::uint8_t, 7> padding{};
};

using BufferRequested = void (*)(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records, void* info);
using BufferCompleted = void (*)(std::uint8_t* buffer, std::size_t size, std::size_t used, void* info);

/// The `_v2` functions.
struct SharedCupti {
  CUptiResult (*subscribe)(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, SubscriberParameters*) = nullptr;
  CUptiResult (*register_buffers)(CUpti_SubscriberHandle, BufferRequested, BufferCompleted) = nullptr;
  CUptiResult (*enable_activity)(CUpti_SubscriberHandle, CUpti_ActivityKind, void* config) = nullptr;
  CUptiResult (*next_record)(CUpti_SubscriberHandle, std::uint8_t*, std::size_t, CUpti_Activity**) = nullptr;
  CUptiResult (*count_dropped)(CUpti_SubscriberHandle, CUcontext, std::uint32_t, std::size_t*) = nullptr;
};

}  // namespace mapsim::capture::later
