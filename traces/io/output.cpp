#include "traces/io/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim {
namespace {

/// N for /dev/fd/N and its other names, else -1.
int descriptor_named(std::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (!path.starts_with(folder)) continue;
    const std::uint64_t number = parse_whole(path.substr(folder.size())).value_or(UINT64_MAX);
    if (number <= INT_MAX) return static_cast<int>(number);
  }
  return -1;
}

}  // namespace

Output::Output(std::string path) : path_{std::move(path)}, target_{path_}, compression_{strip_compression(target_)} {
  if (const int open = descriptor_named(path_); open >= 0) {  // It may lead to a file that has other output too.
    descriptor_ = ::fcntl(open, F_DUPFD_CLOEXEC, 0);
    if (descriptor_ < 0) fail_to_write(path_);
    return;
  }
  struct stat existing {};
  const bool exists = ::stat(path_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_to_write(path_);
    return;
  }
  std::error_code error;
  const auto resolved = std::filesystem::weakly_canonical(path_, error);
  target_ = error ? path_ : resolved.string();
  const auto folder = std::filesystem::path{target_}.parent_path();
  for (int attempt = 0; descriptor_ < 0; ++attempt) {
    temporary_ = folder / fmt::format(".mapsim-{}-{}.tmp", ::getpid(), attempt);
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) fail_to_write(path_);
  }
  if (exists) ::fchmod(descriptor_, existing.st_mode & 0777U);
}

Output::~Output() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void Output::flush() {
  if (descriptor_ < 0) return;
  if (compression_ != Compression::none) buffer_ = compressed(compression_, buffer_);
  write_all(descriptor_, buffer_, path_);
  buffer_.clear();
}

void Output::commit() {
  flush();
  if (temporary_.empty()) return;
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write(path_);
  if (::close(std::exchange(descriptor_, -1)) != 0 || ::rename(temporary_.c_str(), target_.c_str()) != 0)
    fail_to_write(path_);
  temporary_.clear();
}

void fail_to_write(const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  throw PlacedError{printable(path), fmt::format("cannot write it: {}; check the folder and the disk", cause)};
}

void write_all(int descriptor, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to_write(path);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void refuse_to_overwrite(const std::string& input, const std::string& output) {
  std::error_code either_is_missing;
  if (std::filesystem::equivalent(input, output, either_is_missing)) {
    throw PlacedError{printable(output), "this is the input, which is never overwritten; choose another name"};
  }
}

}  // namespace mapsim
