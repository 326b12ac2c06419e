// This process's raw file. If it cannot be written, recording stops and the job goes on.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>

#include "capture/raw/frame.hpp"

namespace mapsim::capture {

/// One line on standard error.
void warn(std::string_view message);

class RawFile {
 public:
  /// The file is made by the first `append`. Of a process's writers, only the one that sees the driver marks a start.
  explicit RawFile(std::string folder, bool marks_start = true)
      : folder_{std::move(folder)}, marks_start_{marks_start} {}

  /// The payload is `head` and then `rest`.
  void append(FrameKind kind, std::string_view head, std::string_view rest = {});
  [[nodiscard]] bool has_failed() const { return failed_.load(std::memory_order_relaxed); }

 private:
  int open();
  int write(FrameKind kind, std::string_view head, std::string_view rest);
  void give_up(int error);

  std::string folder_;
  bool marks_start_;
  std::string path_;
  std::mutex mutex_;
  int descriptor_ = -1;
  ino_t inode_ = 0;
  off_t start_frame_ = -1;
  std::atomic<bool> failed_{false};
};

}  // namespace mapsim::capture
