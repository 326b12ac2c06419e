// Plain, stream-ordered, VMM and managed memory through the driver API. It prints what it did and what it measured.
#include <cuda.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr std::size_t mib = std::size_t{1} << 20U;
constexpr const char* touch_kernel = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry touch(.param .u64 data) {
  .reg .u64 at;
  ld.param.u64 at, [data];
  st.global.u64 [at], at;
  ret;
}
)";

void require(CUresult result, int line = __builtin_LINE()) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "CUDA error %d at line %d\n", result, line);
  std::exit(1);
}

std::size_t free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  require(cuMemGetInfo(&free, &total));
  return free;
}

}  // namespace

int main() {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  require(cuInit(0));
  require(cuDevicePrimaryCtxRetain(&context, 0));
  require(cuCtxSetCurrent(context));
  require(cuModuleLoadData(&module, touch_kernel));
  require(cuModuleGetFunction(&function, module, "touch"));
  if (free_memory() < 1024 * mib) require(CUDA_ERROR_OUT_OF_MEMORY);
  const auto touch = [&](CUdeviceptr address) {
    std::array<void*, 1> arguments{&address};
    require(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(), nullptr));
    require(cuStreamSynchronize(nullptr));
  };

  CUdeviceptr address = 0;
  require(cuMemAllocManaged(&address, 16 * mib, CU_MEM_ATTACH_GLOBAL));
  touch(address);
  require(cuMemFree(address));
  require(cuMemAllocAsync(&address, 32 * mib, nullptr));
  touch(address);
  require(cuMemFreeAsync(address, nullptr));
  require(cuStreamSynchronize(nullptr));

  const std::size_t before = free_memory();
  std::array<CUdeviceptr, 3> plain{};
  for (std::size_t i = 0; i < plain.size(); ++i) require(cuMemAlloc(&plain.at(i), (i + 1) * 33 * mib));
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  require(cuMemAddressReserve(&address, 64 * mib, 0, 0, 0));
  require(cuMemCreate(&handle, 64 * mib, &properties, 0));
  require(cuMemMap(address, 64 * mib, 0, handle, 0));
  require(cuMemSetAccess(address, 64 * mib, &access, 1));
  const std::size_t taken = before - free_memory();
  touch(address);
  touch(plain[0]);
  require(cuMemUnmap(address, 64 * mib));
  require(cuMemRelease(handle));
  for (const CUdeviceptr block : plain) require(cuMemFree(block));

  std::printf("{\"allocations\": 6, \"kernels\": 4, \"peak_requested\": %zu, \"peak_reserved\": %zu}\n",
              (6 * 33 + 64) * mib, taken);
}
