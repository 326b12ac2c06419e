// Runs a script through PyTorch's own caching allocator, over the oracle's libraries and its stand-in CUDA runtime.
// Unlike the oracle, it has pools, captures and changes of settings, and it goes on after an out-of-memory.
//
// It reads one command a line from standard input, and prints a snapshot as JSON. An entry's `line` stands for its
// stack.
//   alloc ID SIZE STREAM | free ID | empty_cache | set CONF
//   pool POOL NO_SPLIT | enter POOL IS_CAPTURE | leave POOL | destroy POOL
#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#if __has_include(<c10/cuda/PeerToPeerAccess.h>)
#include <c10/cuda/PeerToPeerAccess.h>
#endif

#include <array>
#include <iostream>
#include <map>
#include <string>

namespace c10::cuda::_internal {
void setHasPrimaryContext(bool (*)(c10::DeviceIndex));  // The library exports it, and no header declares it.
}

namespace {

namespace cache = c10::cuda::CUDACachingAllocator;

std::size_t line = 0;
bool is_capturing = false;

struct Line : c10::GatheredContext {
  std::size_t number = line;
};

void mark_capture(bool begins) {
#if TORCH_MINOR >= 13
  if (begins != is_capturing) (begins ? cache::markCaptureBegin : cache::markCaptureEnd)(0);
#endif
  is_capturing = begins;
}

void run(const std::string& command, std::map<std::size_t, void*>& live) {
  const auto next = [] {
    std::size_t number = 0;
    std::cin >> number;
    return number;
  };
  if (command == "empty_cache") return cache::emptyCache();
  if (command == "set") {
    std::string conf;
    std::cin >> conf;
    return c10::CachingAllocator::setAllocatorSettings(conf);
  }
  const std::size_t id = next();
  const c10::MempoolId_t pool{0, id};
  if (command == "alloc") {
    const std::size_t size = next();
    live[id] = cache::raw_alloc_with_stream(size, reinterpret_cast<cudaStream_t>(next()));
  } else if (command == "free") {
    cache::raw_delete(live[id]);
  } else if (command == "pool") {
    cache::createOrIncrefPool(0, pool);
    if (next() != 0) cache::setNoSplit(0, pool);
  } else if (command == "enter") {
    cache::beginAllocateToPool(0, pool, [](cudaStream_t) { return true; });
    mark_capture(next() != 0);
  } else if (command == "leave") {
    mark_capture(false);
    cache::endAllocateToPool(0, pool);
    cache::releasePool(0, pool);
  } else if (command == "destroy") {
    cache::releasePool(0, pool);
    cache::emptyCache(pool);
  }
}

template <class Value>
void member(const char* key, const Value& value) {
  std::cout << '"' << key << "\":" << value << ',';
}

void word(const char* key, const std::string& text) { member(key, '"' + text + '"'); }

void pair(const char* key, c10::MempoolId_t id) {
  std::cout << '"' << key << "\":[" << id.first << ',' << id.second << ']';
}

template <class Items, class Print>
void list(const Items& items, const Print& print) {
  std::cout << '[';
  for (const auto& item : items) {
    std::cout << (&item == items.data() ? "{" : ",{");
    print(item);
    std::cout << '}';
  }
  std::cout << ']';
}

void print_segment(const cache::SegmentInfo& segment) {
  member("device", 0);
  member("address", segment.address);
  member("total_size", segment.total_size);
  member("stream", reinterpret_cast<std::size_t>(segment.stream));
  member("is_expandable", segment.is_expandable);
  word("segment_type", segment.is_large ? "large" : "small");
#if TORCH_MINOR >= 16
  member("expandable_segment_base", segment.expandable_segment_base);
  member("expandable_reservation_size", segment.expandable_reservation_size);
#endif
  pair("segment_pool_id", segment.owner_private_pool_id);
  std::cout << ",\"blocks\":";
  list(segment.blocks, [](const cache::BlockInfo& block) {
    word("state", block.allocated ? "active_allocated" : "inactive");
    member("requested_size", block.requested_size);
    std::cout << "\"size\":" << block.size;
  });
}

void print_entry(const cache::TraceEntry& entry) {
  constexpr std::array actions{"alloc",         "free_requested", "free_completed",
                               "segment_alloc", "segment_free",   "segment_map",
                               "segment_unmap", "snapshot",       "oom"};
  word("action", actions.at(entry.action_));
  member(entry.action_ == cache::TraceEntry::OOM ? "device_free" : "addr", entry.addr_);
  member("size", entry.size_);
  member("stream", reinterpret_cast<std::size_t>(entry.stream_));
  member("line", entry.context_ ? static_cast<const Line&>(*entry.context_).number : 0);
  pair("pool_id", entry.mempool_);
}

}  // namespace

// These take the place of the stand-in's, which knows no capture.
extern "C" cudaError_t cudaStreamIsCapturing(cudaStream_t /*stream*/, cudaStreamCaptureStatus* status) {
  *status = is_capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

extern "C" cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                                unsigned long long* id, cudaGraph_t* /*graph*/,
                                                const cudaGraphNode_t** /*nodes*/, const cudaGraphEdgeData** /*edges*/,
                                                std::size_t* /*count*/) {
  if (id != nullptr) *id = 1;
  return cudaStreamIsCapturing(stream, status);
}

int main() {
  c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex) { return true; });
#if __has_include(<c10/cuda/PeerToPeerAccess.h>)
  c10::cuda::detail::init_p2p_access_cache(1);
#endif
  cache::init(1);
  const auto gather = []() -> std::shared_ptr<c10::GatheredContext> { return std::make_shared<Line>(); };
#if TORCH_MINOR >= 11
  cache::recordHistory(true, gather, 1ULL << 40U, cache::RecordContext::ALL, false, {});
#else
  cache::recordHistory(true, gather, 1ULL << 40U, cache::RecordContext::ALL, false);
#endif

  std::map<std::size_t, void*> live;
  for (std::string command; std::cin >> command; ++line) {
    try {
      run(command, live);
    } catch (const c10::Error&) {  // An out-of-memory is in the history. Its type varies, since wording it needs NVML.
      if (command != "alloc") throw;
    }
  }
  const auto snapshot = cache::snapshot();
  std::cout << std::boolalpha << "{\"segments\":";
  list(snapshot.segments, print_segment);
  std::cout << ",\"device_traces\":[";
  list(snapshot.device_traces[0], print_entry);
  std::cout << "]}\n";
}
