// A strict stand-in for CUPTI. Records come late, in reverse order, and under its lock. It aborts on a misuse.
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "tests/capture/stand_in/bridge.hpp"

namespace stand_in {
namespace {

/// No real record has this size, so a reader that steps by sizeof goes wrong.
using Slot = std::array<std::uint8_t, 256>;

/// Room is kept for this many, so that the stand-in's own growth does not drown the recorder in a benchmark.
constexpr std::size_t usual_backlog = std::size_t{1} << 20U;

struct State {
  std::atomic<CUpti_CallbackFunc> callback = nullptr;
  std::array<std::array<std::atomic<bool>, 1024>, CUPTI_CB_DOMAIN_SIZE> enabled{};
  std::array<std::atomic<bool>, 128> kinds{};
  std::atomic<bool> driver_started = false;
  std::atomic<std::size_t> dropped = 0;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::mutex queueing;
  std::mutex delivering;
  std::vector<Slot> queue;
  std::vector<Slot> on_the_way;
  int to_drop = setting("STAND_IN_DROPS");
};

State& state() {
  static auto* only = [] {
    auto* made = new State;
    made->queue.reserve(usual_backlog);
    made->on_the_way.reserve(usual_backlog);
    return made;
  }();
  return *only;
}

thread_local int callback_depth = 0;
thread_local bool may_flush = true;

}  // namespace

bool is_in_callback() { return callback_depth != 0; }
void driver_has_started() { state().driver_started = true; }

void fire(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (!state().enabled.at(domain).at(id).load(std::memory_order_relaxed)) return;
  ++callback_depth;
  const bool before = std::exchange(may_flush, domain == CUPTI_CB_DOMAIN_DRIVER_API);
  state().callback.load()(nullptr, domain, id, data);
  may_flush = before;
  --callback_depth;
}

void post(const void* record, std::size_t size) {
  if (!state().kinds.at(static_cast<const CUpti_Activity*>(record)->kind)) return;
  const std::lock_guard lock{state().queueing};
  if (state().to_drop-- > 0) {
    ++state().dropped;
  } else {
    std::memcpy(state().queue.emplace_back().data(), record, size);
  }
}

}  // namespace stand_in

using stand_in::state;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback, void* /*user*/) {
  if (const int error = stand_in::setting("STAND_IN_SUBSCRIBE_ERROR")) return static_cast<CUptiResult>(error);
  CUpti_CallbackFunc none = nullptr;
  return state().callback.compare_exchange_strong(none, callback) ? CUPTI_SUCCESS
                                                                  : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*subscriber*/, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (state().callback == nullptr) stand_in::violation("a call after cuptiSubscribe failed");
  state().enabled.at(domain).at(id) = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t* version) { return *version = CUPTI_API_VERSION, CUPTI_SUCCESS; }

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* device) {
  return *device = reinterpret_cast<stand_in::Context*>(context)->device, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state().request = request;
  state().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) stand_in::violation("this kind serialises the GPU");
  return state().kinds.at(kind) = true, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* /*configs*/,
                                                       uint32_t /*count*/) {
  if (!state().driver_started) stand_in::violation("unified memory was set up before the driver had started");
  return static_cast<CUptiResult>(stand_in::setting("STAND_IN_PAGING_ERROR"));
}

CUptiResult cuptiActivityFlushAll(uint32_t /*flags*/) {
  if (!stand_in::may_flush) stand_in::violation("a flush from a buffer or resource callback");
  const std::lock_guard lock{state().delivering};
  std::vector<stand_in::Slot>& queue = state().on_the_way;
  {
    const std::lock_guard queueing{state().queueing};
    queue.swap(state().queue);
  }
  stand_in::may_flush = false;
  while (!queue.empty()) {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t most = 0;
    std::size_t used = 0;
    state().request(&buffer, &size, &most);
    for (; !queue.empty() && used + sizeof(stand_in::Slot) <= size; queue.pop_back(), used += sizeof(stand_in::Slot)) {
      std::memcpy(buffer + used, queue.back().data(), sizeof(stand_in::Slot));
    }
    state().complete(nullptr, 0, buffer, size, used);
  }
  stand_in::may_flush = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  std::uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof(stand_in::Slot);
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* dropped) {
  return *dropped = state().dropped.exchange(0), CUPTI_SUCCESS;
}
