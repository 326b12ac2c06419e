#include "traces/job.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <functional>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "traces/csv/csv.hpp"
#include "traces/format.hpp"
#include "traces/in_memory.hpp"
#include "traces/suite/suite.hpp"
#include "traces/workloads/workload.hpp"

namespace mapsim {
namespace {

namespace fs = std::filesystem;

/// A folder also holds logs, settings and the like, so here the extension decides.
bool is_named_like_a_trace(const fs::path& path) {
  std::string name = lower_case(path.filename().string());
  strip_compression(name);
  const auto ends_it = [&](std::string_view extension) { return !extension.empty() && name.ends_with(extension); };
  return std::ranges::any_of(Registry<Format>::global().entries(), [&](const auto& entry) {
    const Format::Traits traits = entry.second.make()->traits();
    return !traits.shares_extension &&
           (ends_it(traits.read_only_extension) || std::ranges::any_of(traits.extensions, ends_it));
  });
}

}  // namespace

bool is_job(const std::string& path) {
  if (is_in_memory(path)) return job_in_memory(path) != nullptr;
  if (path.starts_with(suite_prefix)) return at_place(printable(path), [&] { return is_suite_set(path); });
  std::error_code missing;
  return fs::is_directory(path, missing);
}

std::vector<std::string> files_of_job(const std::string& path) {
  if (!is_job(path)) return {path};
  if (const auto* ranks = job_in_memory(path)) return *ranks;
  if (path.starts_with(suite_prefix)) return suite_members(path);
  std::vector<std::string> files;
  std::vector<std::string> others;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator{path, error}) {
    if (entry.path().filename().string().starts_with('.') || is_job(entry.path())) continue;
    std::error_code unknown;
    if (is_named_like_a_trace(entry.path())) {
      const bool holds_results =
          entry.is_regular_file(unknown) &&
          (csv::has_header(entry.path(), csv::sweep_columns()) || csv::has_header(entry.path(), csv::survey_columns()));
      if (!holds_results) files.push_back(entry.path());
    } else if (entry.is_regular_file(unknown)) {
      others.push_back(entry.path());
    }
  }
  // Profiles and exports have names like any other file's, so their content decides. A table of metrics may lie beside.
  const auto is_other_table = [](const std::string& file) {
    return lower_case(file).ends_with(".csv") && !is_trace(file);
  };
  if (std::ranges::all_of(files, is_other_table)) {
    std::erase_if(others, std::not_fn(is_trace));
    if (!others.empty()) files = others;
  }
  if (files.empty()) {
    throw PlacedError{printable(path),
                      error ? error.message() : "the folder holds no trace; name one, or a job's folder"};
  }
  std::ranges::sort(files,
                    [](const std::string& a, const std::string& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

std::vector<std::string> sharers_of(const std::string& operand) {
  const auto exists = [](const std::string& path) {
    std::error_code ignored;
    return is_in_memory(path) || fs::exists(path, ignored);
  };
  std::vector<std::string> parts;
  std::string rest = operand;
  for (std::size_t plus = 0; !exists(rest) && (plus = rest.find('+', plus + 1)) != std::string::npos;) {
    const std::string head = rest.substr(0, plus);
    const std::string tail = rest.substr(plus + 1);
    // In a SPEC, a plus may belong to a number, as in 1e+9, or to a path in brackets.
    const bool is_within =
        head.ends_with('e') && head.size() > 1 && is_digit(head[head.size() - 2]) && is_digit(tail.c_str()[0]);
    const bool is_bracketed =
        head.rfind('[') != std::string::npos && head.find(']', head.rfind('[')) == std::string::npos;
    if (tail.empty() ||
        (is_built_in(head) ? is_within || is_bracketed : !exists(head) && !exists(tail) && !is_built_in(tail)))
      continue;
    parts.push_back(head);
    rest = tail;
    plus = 0;
  }
  parts.push_back(rest);
  return parts;
}

std::vector<std::string> sharers_of(const std::string& operand, bool has_machine) {
  std::vector<std::string> sharers = sharers_of(operand);
  if (sharers.size() > 1 && !has_machine) fail("A+B are traces that share a machine; name it, as in --machine h100");
  return sharers;
}

bool is_built_in(const std::string& path) {
  return path.starts_with(generated_prefix) || path.starts_with(suite_prefix);
}

std::optional<Spec> workload_of(const std::string& path) {
  if (path.starts_with(generated_prefix)) return Spec::parse(path.substr(generated_prefix.size()));
  return path.starts_with(suite_prefix) ? suite_workload(path) : std::nullopt;
}

}  // namespace mapsim
