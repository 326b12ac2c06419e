// Runs a job whose results are garbage so that it does no harm: its changes to files are held back, experiment trackers
// are off, and none of its processes outlives it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capture/launch/job.hpp"

namespace mapsim::capture {

/// Where the job's standard output goes. `discarded` also covers its standard error, and its input is then empty.
enum class JobOutput : std::uint8_t { passes, to_standard_error, discarded };

struct SandboxedJob {
  std::vector<std::string> command;
  std::map<std::string, std::optional<std::string>> settings;  ///< Environment variables to set, or to remove.
  /// An empty folder that the sandbox may use. The caller removes it with `remove_scratch`.
  std::filesystem::path scratch;
  std::vector<std::filesystem::path>
      writable;                   ///< Existing folders whose changes are real, beside the download caches.
  bool holds_writes_back = true;  ///< False under --allow-writes. Trackers stay off even then.
  JobOutput output{};
};

/// Both lists have absolute paths and are sorted. A wholly new or deleted folder is one entry. New temporary files and
/// caches outside the working folder are left out.
struct HeldBack {
  std::vector<std::string> written, deleted;
};

struct SandboxOutcome {
  Ending ending;
  int interruption = 0;  ///< The signal that asked mapsim to stop, if one did.
  HeldBack held_back;
  std::vector<std::string> notes;  ///< For the user, e.g. that writes were refused rather than redirected.
};

/// Returns only when no process of the job is left. It may be called several times in one process. Throws InputError.
SandboxOutcome run_in_sandbox(const SandboxedJob& job);

/// Also removes what an overlay left without permissions.
void remove_scratch(const std::filesystem::path& folder) noexcept;

}  // namespace mapsim::capture
