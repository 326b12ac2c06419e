// Each thread grows a linked list inside a kernel, and a second kernel sums the lists and frees them.
//
//   nvcc -std=c++17 -arch=sm_80 -I. examples/gpu/managers.cu -DMANAGER=Halloc
#include <cstdio>

#include "policies/device/gpu.cuh"
#include "policies/device/managers.hpp"

#ifndef MANAGER
#define MANAGER Scatter
#endif

using namespace mapsim::device;
using Memory = Manager<MANAGER, Gpu>;  // The one type to change.

struct Node {
  Node* next;
  unsigned value;
};

constexpr unsigned threads = 1U << 14U;
constexpr unsigned length = 8;
__device__ Node* heads[threads];
__device__ unsigned total;

__global__ void grow(Memory memory) {
  Node*& head = heads[blockIdx.x * blockDim.x + threadIdx.x];
  for (unsigned value = 1; value <= length; ++value) {
    auto* node = static_cast<Node*>(memory.malloc(sizeof(Node)));
    if (node == nullptr) return;
    *node = {head, value};
    head = node;
  }
}

__global__ void drain(Memory memory) {
  for (Node* node = heads[blockIdx.x * blockDim.x + threadIdx.x]; node != nullptr;) {
    atomicAdd(&total, node->value);
    Node* next = node->next;
    memory.free(node);
    node = next;
  }
  __syncwarp();
  memory.end_warp();
}

int main() try {
  const GpuHeap<Memory> heap{1U << 30U};
  grow<<<threads / 256, 256>>>(heap.manager());
  drain<<<threads / 256, 256>>>(heap.manager());
  unsigned sum = 0;
  must(cudaGetLastError(), "a kernel's launch");
  must(cudaMemcpyFromSymbol(&sum, total, sizeof sum), "a kernel");
  std::printf("{\"sum\": %u, \"expected\": %u}\n", sum, threads * length * (length + 1) / 2);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
