// The layer for a GPU of compute capability 7.0 or later, and a heap on it. Only nvcc compiles this.
#pragma once

#include <cuda_runtime.h>

#include <cuda/atomic>
#include <stdexcept>
#include <string>

#include "manager.hpp"

namespace mapsim::device {

struct Gpu {
  static constexpr bool has_malloc = true;
  __device__ static void* malloc(Wide size) { return ::malloc(size); }
  __device__ static void free(void* block) { ::free(block); }

  template <class T>
  using Shared = ::cuda::atomic_ref<T, ::cuda::thread_scope_device>;

  template <class T>
  __device__ static T load(T* word) {
    return Shared<T>{*word}.load(::cuda::memory_order_acquire);
  }
  template <class T>
  __device__ static void store(T* word, Same<T> value) {
    Shared<T>{*word}.store(value, ::cuda::memory_order_release);
  }
  template <class T>
  __device__ static T add(T* word, Same<T> value) {
    return Shared<T>{*word}.fetch_add(value, ::cuda::memory_order_acq_rel);
  }
  template <class T>
  __device__ static T fetch_or(T* word, Same<T> bits) {
    return Shared<T>{*word}.fetch_or(bits, ::cuda::memory_order_acq_rel);
  }
  template <class T>
  __device__ static T fetch_and(T* word, Same<T> bits) {
    return Shared<T>{*word}.fetch_and(bits, ::cuda::memory_order_acq_rel);
  }
  template <class T>
  __device__ static T exchange(T* word, Same<T> value) {
    return Shared<T>{*word}.exchange(value, ::cuda::memory_order_acq_rel);
  }
  template <class T>
  __device__ static T swap_if(T* word, Same<T> expected, Same<T> value) {
    Shared<T>{*word}.compare_exchange_strong(expected, value, ::cuda::memory_order_acq_rel,
                                             ::cuda::memory_order_acquire);
    return expected;
  }
  template <class T>
  __device__ static void wait(T* word, Same<T> seen) {
    while (load(word) == seen) __nanosleep(32);  // Lets the other lanes of this warp run.
  }
  template <class T>
  __device__ static void wait_turn(T* word, Same<T> seen) {
    wait(word, seen);
  }

  __device__ static Word lane() { return thread() % warp_size; }
  __device__ static Word warp() {
    const Word block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return block * narrow(units(blockDim.x * blockDim.y * blockDim.z, warp_size)) + thread() / warp_size;
  }
  __device__ static Word sm() {
    Word id = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
  }
  __device__ static Word slot() {
    Word id = 0;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(id));
    return id;
  }

  // One lane acts for the others, so these also order their memory, which a vote or a shuffle alone does not.
  __device__ static Lanes peers(Wide key) {
    const Lanes lanes = __match_any_sync(__activemask(), static_cast<unsigned long long>(key));
    __syncwarp(lanes);
    return lanes;
  }
  __device__ static Wide broadcast(Lanes lanes, Wide value, Word from) {
    __syncwarp(lanes);
    return __shfl_sync(lanes, value, from);
  }
  __device__ static Sums sum(Lanes lanes, Wide amount) {
    if (lanes == all_lanes) {
      Wide through = amount;
      for (Word gap = 1; gap < warp_size; gap *= 2) {
        const Wide lower = __shfl_up_sync(lanes, through, gap);
        if (lane() >= gap) through += lower;
      }
      return {through - amount, __shfl_sync(lanes, through, warp_size - 1)};
    }
    Sums sums{0, 0};
    for (Lanes rest = lanes; rest != 0; rest &= rest - 1) {
      if (lowest_bit(rest) == lane()) sums.before = sums.total;
      sums.total += __shfl_sync(lanes, amount, lowest_bit(rest));
    }
    return sums;
  }

 private:
  __device__ static Word thread() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
};

/// Throws std::runtime_error unless the call succeeded.
inline void must(cudaError_t result, const char* call) {
  if (result != cudaSuccess) throw std::runtime_error{std::string{call} + ": " + cudaGetErrorString(result)};
}

/// Owns an empty heap for the Manager `M` on the current GPU. CUDA fixes the size of its own heap at the first kernel
/// that uses it, so make this before then.
template <class M>
class GpuHeap {
 public:
  explicit GpuHeap(Wide bytes) : heap_{0, bytes} {
    if (bytes < least_heap || bytes > most_heap) throw std::runtime_error{"a heap has from 1 MiB to 32 GiB"};
    int device = 0;
    int multiprocessors = 0;
    must(cudaGetDevice(&device), "cudaGetDevice");
    must(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device), "cudaDeviceGetAttribute");
    heap_.multiprocessors = multiprocessors;
    const Wide own = bytes - M::Kind::cuda_bytes(bytes);
    if (own != bytes) {
      std::size_t granted = 0;
      must(cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes - own), "cudaDeviceSetLimit");
      must(cudaDeviceGetLimit(&granted, cudaLimitMallocHeapSize), "cudaDeviceGetLimit");
      if (granted < (bytes - own) / 2) throw std::runtime_error{"CUDA's heap: out of memory"};
    }
    if (own == 0) return;
    void* memory = nullptr;
    must(cudaMalloc(&memory, own), "cudaMalloc");
    heap_.start = address_of(memory);
    must(cudaMemset(memory, 0, own), "cudaMemset");
    must(cudaDeviceSynchronize(), "cudaMemset");
  }
  GpuHeap(const GpuHeap&) = delete;
  GpuHeap& operator=(const GpuHeap&) = delete;
  ~GpuHeap() { cudaFree(pointer_to(heap_.start)); }

  [[nodiscard]] M manager() const { return M::init(heap_); }

 private:
  Heap heap_;
};

}  // namespace mapsim::device
