// cudaDeviceProp as CUDA 12 and 13 lay it out, up to the last field that the stand-in sets. CUDA 13 dropped some.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

namespace mapsim::stand_in {

template <int major>
struct DeviceProperties {
  /// A field that only CUDA 12 has. Each takes no room in CUDA 13, for which they must all differ in type.
  template <int>
  struct Dropped {};
  template <int which>
  using Old = std::conditional_t<major == 12, int, Dropped<which>>;

  std::array<char, 256> name;
  std::array<char, 16> uuid;
  std::array<int, 3> luid;
  std::size_t memory, shared_per_block;
  int registers_per_block, warp_size;
  std::size_t pitch;
  int threads_per_block;
  std::array<int, 3> block_size, grid_size;
  [[no_unique_address]] Old<0> clock_rate;
  std::size_t constant_memory;
  int capability_major, capability_minor;
  std::size_t texture_alignment, texture_pitch_alignment;
  [[no_unique_address]] Old<1> overlaps;
  int multiprocessors;
  [[no_unique_address]] Old<2> has_timeout;
  int is_integrated, maps_host_memory;
  [[no_unique_address]] Old<3> compute_mode;
  std::array<int, major == 12 ? 40 : 39> textures_and_surfaces;
  std::size_t surface_alignment;
  int has_concurrent_kernels, has_ecc, pci_bus, pci_device, pci_domain, is_tcc, copy_engines, has_unified_addressing;
  [[no_unique_address]] Old<4> memory_clock_rate;
  int bus_width, cache, persisting_cache, threads_per_multiprocessor, has_priorities, has_global_l1, has_local_l1;
  std::size_t shared_per_multiprocessor;
  int registers_per_multiprocessor, has_managed_memory, is_multi_gpu_board, board, has_host_atomics;
  [[no_unique_address]] Old<5> double_ratio;
  int accesses_pageable, accesses_managed_concurrently, preempts, uses_host_pointers, has_cooperative_launch;
  [[no_unique_address]] Old<6> has_multi_device_launch;
  std::size_t shared_per_block_opt_in;
  int uses_host_page_tables, host_accesses_managed, blocks_per_multiprocessor, policy_window;
  std::size_t reserved_shared_per_block;
  int registers_host_memory;
  std::array<int, 3> sparse_and_interop;
  int has_memory_pools;
  std::array<int, 6> rdma_and_ipc;
  int has_cluster_launch;
  std::array<int, 64> rest;
};

}  // namespace mapsim::stand_in
