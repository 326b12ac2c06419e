// The installed adapter, behind the reference by which RMM's containers and devices hold a resource.
#include <cstdio>
#include <mapsim/live/rmm.hpp>
#include <rmm/resource_ref.hpp>

extern "C" const char* cudaGetErrorString(cudaError_t /*error*/) { return "error"; }

int main() {
  mapsim::live::RmmResource resource{rmm::cuda_device_id{0}};
  rmm::device_async_resource_ref any{resource};
  const cuda::stream_ref stream{cudaStream_t{}};
  void* first = any.allocate(stream, 1000);
  any.deallocate(stream, first, 1000);
  std::printf("%d\n", any.allocate_sync(1000) == first);
  try {
    any.allocate(stream, std::size_t{2} << 30U);
  } catch (const rmm::out_of_memory& error) {
    std::puts(error.what());
  }
}
