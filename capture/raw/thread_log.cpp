#include "capture/raw/thread_log.hpp"

namespace mapsim::capture {
namespace {

constexpr std::size_t longest_text = std::size_t{1} << 15U;
/// A job can name each NVTX range differently, so not all names are remembered for ever.
constexpr std::size_t most_remembered = std::size_t{1} << 14U;

}  // namespace

std::uint64_t ThreadLog::intern(std::string_view text) {
  text = text.substr(0, longest_text);
  if (texts_.size() == most_remembered) texts_.clear();
  std::uint64_t& number = texts_[std::string{text}];
  if (number != 0) return number;
  char* end = coder_.encode({.kind = Kind::text, .size = text.size()}, room_for(RecordCoder::longest + text.size()));
  end += text.copy(end, text.size());
  size_.store(static_cast<std::size_t>(end - bytes_.data()), std::memory_order_release);
  return number = ++text_count_;
}

void ThreadLog::write_pending() {
  const std::size_t size = size_.load(std::memory_order_acquire);
  if (size == written_) return;
  file_.append(FrameKind::records, {reinterpret_cast<const char*>(&number_), sizeof number_},
               {bytes_.data() + written_, size - written_});
  written_ = size;
}

void ThreadLog::flush() {
  const std::lock_guard lock{mutex_};
  write_pending();
}

void ThreadLog::start_over() {
  const std::lock_guard lock{mutex_};
  write_pending();
  written_ = 0;
  size_.store(0, std::memory_order_relaxed);
}

}  // namespace mapsim::capture
