// What the job's command and environment say about where it reads and writes.
#pragma once

#include <string>
#include <vector>

#include "capture/sandbox/sandbox.hpp"
#include "capture/sandbox/system.hpp"

namespace mapsim::capture {

/// All paths are canonical.
struct JobPlaces {
  fs::path work, scratch, home, temp;
  fs::path cache;                  ///< Usually ~/.cache.
  fs::path datasets, downloads;    ///< The cache of Hugging Face's `datasets`, and its part for downloads.
  std::vector<fs::path> writable;  ///< The caller's folders and the download caches. All of them exist.
  std::vector<fs::path> named;     ///< Paths that the command or a variable mentions, where the job is likely to write.
};

/// Creates the download caches that are missing, and adds a note for each that is too wide to stay writable.
JobPlaces find_places(const SandboxedJob& job, std::vector<std::string>& notes);

}  // namespace mapsim::capture
