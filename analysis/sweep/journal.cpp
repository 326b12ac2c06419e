#include "analysis/sweep/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "traces/io/output.hpp"

namespace mapsim::sweep {
namespace {

bool is_filled(const std::string& path) {
  std::error_code missing;
  return std::filesystem::file_size(path, missing) != 0 && !missing;
}

}  // namespace

Journal::Journal(std::string path, Header header) : path_{std::move(path)}, header_{std::move(header)} {
  if (std::error_code missing; std::filesystem::exists(path_, missing)) take_file();
}

Journal::~Journal() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void Journal::take_file() {
  const int next = ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (next < 0) fail_to_write(path_);
  // Some file systems have no locks, and a sweep must run there too.
  if (::flock(next, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(next);
    throw PlacedError{printable(path_), "another sweep is writing it; give each sweep and each shard its own file"};
  }
  if (const int before = std::exchange(descriptor_, next); before >= 0) ::close(before);
}

std::vector<Json> Journal::stored() const { return is_filled(path_) ? read_results(path_) : std::vector<Json>{}; }

std::string Journal::set_aside() {
  if (!is_filled(path_)) return "";
  std::error_code error;
  const std::string target =
      std::filesystem::is_symlink(path_, error) ? std::filesystem::canonical(path_).string() : path_;
  std::string name = target + ".old";
  if (::rename(target.c_str(), name.c_str()) != 0) fail_to_write(path_);
  return name;
}

void Journal::rewrite(std::span<const Json> rows) {
  write_results(path_, header_, rows);
  take_file();
}

void Journal::append(std::string_view line) { write_all(descriptor_, line, path_); }

bool can_grow(const std::string& path) {
  std::error_code missing;
  std::string name = path;
  return strip_compression(name) == Compression::none && !path.starts_with("/dev/std") &&
         (!std::filesystem::exists(path, missing) || std::filesystem::is_regular_file(path, missing));
}

}  // namespace mapsim::sweep
