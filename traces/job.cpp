#include "traces/job.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "traces/format.hpp"

namespace mapsim {
namespace {

namespace fs = std::filesystem;

/// A folder also holds logs and the like, so here the extension decides.
bool is_named_like_a_trace(const fs::path& path) {
  std::string name = lower_case(path.filename().string());
  strip_compression(name);
  if (name.starts_with('.')) return false;
  for (const auto& entry : Registry<Format>::global().entries()) {
    for (const std::string_view extension : entry.second.make()->traits().extensions) {
      if (name.ends_with(extension)) return true;
    }
  }
  return name.ends_with(".raw");
}

}  // namespace

bool is_job(const std::string& path) {
  std::error_code missing;
  return fs::is_directory(path, missing);
}

std::vector<std::string> files_of_job(const std::string& path) {
  if (!is_job(path)) return {path};
  std::vector<std::string> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator{path, error}) {
    if (is_named_like_a_trace(entry.path()) && !is_job(entry.path())) files.push_back(entry.path());
  }
  if (files.empty()) {
    throw PlacedError{
        printable(path),
        error ? error.message() : "the folder holds no .mtrace, .pickle or .csv; name a trace, or a job's folder"};
  }
  std::ranges::sort(files,
                    [](const std::string& a, const std::string& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

}  // namespace mapsim
