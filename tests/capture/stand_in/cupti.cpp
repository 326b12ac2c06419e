// A strict stand-in for CUPTI. Records come late, in reverse order, and under its lock. It aborts on a misuse.
#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

#include "tests/capture/stand_in/bridge.hpp"

namespace stand_in {

using RequestV2 = void (*)(std::uint8_t**, std::size_t*, std::size_t*, void*);
using CompleteV2 = void (*)(std::uint8_t*, std::size_t, std::size_t, void*);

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
  std::atomic<bool> is_shared = false;
  std::function<std::remove_pointer_t<CUpti_BuffersCallbackRequestFunc>> request;
  std::function<std::remove_pointer_t<CUpti_BuffersCallbackCompleteFunc>> complete;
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

namespace {

/// A process uses either the functions of CUPTI 13.3 that take a subscriber, or the earlier ones.
void expect_shared(bool shared) {
  if (state().is_shared != shared) stand_in::violation("the _v2 functions were mixed with the earlier ones");
}

CUptiResult next_record(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  std::uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof(stand_in::Slot);
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult enable(CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) stand_in::violation("this kind serialises the GPU");
  return state().kinds.at(kind) = true, CUPTI_SUCCESS;
}

}  // namespace

// STAND_IN_SHARING is 1 if another tool has subscribed and shares CUPTI, and 2 if the driver is too old for that.
// The toolkit's headers may lack these five functions or declare them otherwise, so their symbols are named apart.
CUptiResult subscribe_v2(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* user,
                         const std::uint8_t* parameters) asm("cuptiSubscribe_v2");
CUptiResult register_v2(CUpti_SubscriberHandle subscriber, stand_in::RequestV2 request,
                        stand_in::CompleteV2 complete) asm("cuptiActivityRegisterCallbacks_v2");
CUptiResult enable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind,
                      void* config) asm("cuptiActivityEnable_v2");
CUptiResult next_record_v2(CUpti_SubscriberHandle subscriber, uint8_t* buffer, size_t used,
                           CUpti_Activity** record) asm("cuptiActivityGetNextRecord_v2");
CUptiResult dropped_v2(CUpti_SubscriberHandle subscriber, CUcontext context, uint32_t stream,
                       size_t* dropped) asm("cuptiActivityGetNumDroppedRecords_v2");

CUptiResult subscribe_v2(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback, void* /*user*/,
                         const std::uint8_t* parameters) {
  const bool allows_others = parameters[0] == 40 && parameters[32] == 1;  // structSize and allowMultipleSubscribers.
  if (stand_in::setting("STAND_IN_SHARING") != 1 || !allows_others)
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state().is_shared = true;
  state().callback = callback;
  return CUPTI_SUCCESS;
}

CUptiResult register_v2(CUpti_SubscriberHandle /*subscriber*/, stand_in::RequestV2 request,
                        stand_in::CompleteV2 complete) {
  expect_shared(true);
  state().request = [=](uint8_t** buffer, size_t* size, size_t* most) { request(buffer, size, most, nullptr); };
  state().complete = [=](CUcontext, uint32_t, uint8_t* buffer, size_t size, size_t used) {
    complete(buffer, size, used, nullptr);
  };
  return CUPTI_SUCCESS;
}

CUptiResult enable_v2(CUpti_SubscriberHandle /*subscriber*/, CUpti_ActivityKind kind, void* /*config*/) {
  expect_shared(true);
  return enable(kind);
}

CUptiResult next_record_v2(CUpti_SubscriberHandle /*subscriber*/, uint8_t* buffer, size_t used,
                           CUpti_Activity** record) {
  expect_shared(true);
  return next_record(buffer, used, record);
}

CUptiResult dropped_v2(CUpti_SubscriberHandle /*subscriber*/, CUcontext /*context*/, uint32_t /*stream*/,
                       size_t* dropped) {
  expect_shared(true);
  return *dropped = state().dropped.exchange(0), CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback, void* /*user*/) {
  if (stand_in::setting("STAND_IN_SHARING") == 1) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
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

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = stand_in::setting("STAND_IN_SHARING") != 0 ? 130501 : 130001;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* device) {
  return *device = reinterpret_cast<stand_in::Context*>(context)->device, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  expect_shared(false);
  state().request = request;
  state().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  expect_shared(false);
  return enable(kind);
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
  expect_shared(false);
  return next_record(buffer, used, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* dropped) {
  expect_shared(false);
  return *dropped = state().dropped.exchange(0), CUPTI_SUCCESS;
}
