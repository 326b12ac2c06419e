#include "capture/sandbox/places.hpp"

#include <pwd.h>

#include <cstdlib>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim::capture {
namespace {

/// The result is empty if the path cannot be resolved.
fs::path resolved_place(const fs::path& path) {
  std::error_code ignored;
  const fs::path whole = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return whole.has_filename() ? whole : whole.parent_path();
}

class PlaceFinder {
 public:
  PlaceFinder(const SandboxedJob& job, std::vector<std::string>& notes) : job_{job}, notes_{notes} {}

  JobPlaces find() {
    const passwd* user = variable("HOME").empty() ? ::getpwuid(::geteuid()) : nullptr;
    places_.work = fs::current_path();
    places_.scratch = fs::canonical(job_.scratch);
    places_.home = folder({"HOME"}, user != nullptr ? user->pw_dir : "/");
    places_.temp = folder({"TMPDIR"}, "/tmp");
    places_.cache = folder({"XDG_CACHE_HOME"}, places_.home / ".cache");
    for (const fs::path& path : job_.writable) places_.writable.push_back(fs::canonical(path));
    find_caches();
    find_named();
    return places_;
  }

 private:
  std::string variable(const std::string& name) const {
    if (const auto set = job_.settings.find(name); set != job_.settings.end()) return set->second.value_or("");
    const char* value = std::getenv(name.c_str());
    return value != nullptr ? value : "";
  }

  /// The first of the variables that is set decides.
  fs::path folder(std::initializer_list<const char*> names, const fs::path& otherwise) const {
    for (const char* name : names) {
      std::string value = variable(name);
      if (value == "~" || value.starts_with("~/")) value.replace(0, 1, places_.home.string());
      if (fs::path path = resolved_place(value); !value.empty() && !path.empty()) return path;
    }
    const fs::path path = resolved_place(otherwise);
    return path.empty() ? otherwise : path;
  }

  /// Of `datasets`, only the downloads count: its other files include results of `map`, which may come from garbage.
  void find_caches() {
    const fs::path face = folder({"HF_HOME"}, places_.cache / "huggingface");
    places_.datasets = folder({"HF_DATASETS_CACHE"}, face / "datasets");
    places_.downloads = folder({"HF_DATASETS_DOWNLOADED_DATASETS_PATH"}, places_.datasets / "downloads");
    allow_part({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, face, "hub");
    allow_part({"HF_XET_CACHE"}, face, "xet");
    allow_part({"HF_MODULES_CACHE"}, face, "modules");
    const bool apart = !variable("HF_DATASETS_CACHE").empty();
    allow_part({"HF_DATASETS_DOWNLOADED_DATASETS_PATH"}, apart ? places_.datasets : face,
               apart ? "downloads" : "datasets/downloads");
    allow_part({}, folder({"TORCH_HOME"}, places_.cache / "torch"), "hub");
    allow(folder({"KAGGLEHUB_CACHE"}, places_.home / ".cache/kagglehub"));
    if (!variable("TRANSFORMERS_CACHE").empty()) allow(folder({"TRANSFORMERS_CACHE"}, {}));
    // In a shared temp folder, a new cache would belong to this user and shut the others out.
    const fs::path tiktoken = folder({"TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR"}, places_.temp / "data-gym-cache");
    if (tiktoken != places_.temp / "data-gym-cache" || is_folder(tiktoken)) allow(tiktoken);
  }

  bool is_wide(const fs::path& path) const {
    return lies_in(places_.work, path) || lies_in(places_.home, path) || lies_in(places_.temp, path);
  }

  /// If `base` is the working folder, then its `modules` or `hub` may well be the user's own.
  void allow_part(std::initializer_list<const char*> names, const fs::path& base, const char* part) {
    allow(folder(names, is_wide(base) ? base : base / part));
  }

  void allow(const fs::path& cache) {
    if (is_wide(cache)) {
      const std::string note = fmt::format("Downloads to {} are not kept, since that folder holds more than a cache.",
                                           printable(cache.string()));
      if (std::ranges::find(notes_, note) == notes_.end()) notes_.push_back(note);
      return;
    }
    const bool in_project = lies_in(cache, places_.work) && !lies_in(places_.home, places_.work);
    const bool makes_home = lies_in(cache, places_.home) && !is_folder(places_.home);
    std::error_code ignored;
    if (!in_project && !makes_home) fs::create_directories(cache, ignored);
    if (is_folder(cache)) places_.writable.push_back(cache);
  }

  void find_named() {
    places_.named = {places_.work, places_.home, places_.temp, places_.cache, places_.datasets, "/var/tmp"};
    const auto add = [&](std::string_view word) {
      word.remove_prefix(word.find('=') + 1);  // This removes nothing from a word without the sign.
      if (!word.starts_with('/') && !word.starts_with("../")) return;
      if (fs::path path = resolved_place(word); !path.empty()) places_.named.push_back(std::move(path));
    };
    for (const std::string& word : job_.command) add(word);
    for (char** entry = environ; *entry != nullptr; ++entry) add(*entry);
  }

  const SandboxedJob& job_;
  std::vector<std::string>& notes_;
  JobPlaces places_;
};

}  // namespace

JobPlaces find_places(const SandboxedJob& job, std::vector<std::string>& notes) {
  return PlaceFinder{job, notes}.find();
}

}  // namespace mapsim::capture
