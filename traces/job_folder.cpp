#include "traces/job_folder.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "traces/csv/csv.hpp"
#include "traces/csv/table_reader.hpp"
#include "traces/format.hpp"
#include "traces/pickle/unpickler.hpp"

namespace mapsim {
namespace {

namespace fs = std::filesystem;

constexpr int deepest_job = 3;
constexpr std::size_t most_folders = 1000;

enum class Content : std::uint8_t { trace, other, unknown };

struct Candidate {
  std::string path;
  std::string name;  // In lower case, without the extension of any compression.
  Content content{};
  bool has_own_extension = false;  // One that only traces have.

  /// The name with each number as `#`. The ranks of a job share it.
  [[nodiscard]] std::string pattern() const {
    std::string pattern;
    for (const char c : name) {
      if (!is_digit(c) || !pattern.ends_with('#')) pattern += is_digit(c) ? '#' : c;
    }
    return pattern;
  }

  /// The 3 of rank3.pickle or rank_3_snapshot.pickle.
  [[nodiscard]] std::optional<std::uint64_t> rank() const {
    const std::size_t word = name.find("rank");
    const std::size_t begin = word == std::string::npos ? word : name.find_first_not_of("_-.", word + 4);
    if (begin == std::string::npos) return std::nullopt;
    return parse_whole(name.substr(begin, name.find_first_not_of("0123456789", begin) - begin));
  }

  [[nodiscard]] bool is_number_zero() const {
    return std::ranges::any_of(name, is_digit) && name.find_first_of("123456789") == std::string::npos;
  }

  /// The path without its extensions, in its own letter case.
  [[nodiscard]] std::string stem() const {
    const fs::path file{path};
    return file.parent_path() / file.filename().string().substr(0, name.rfind('.'));
  }
};

bool has_trace_extension(std::string_view name) {
  const auto ends_it = [&](std::string_view extension) { return !extension.empty() && name.ends_with(extension); };
  return std::ranges::any_of(Registry<Format>::global().entries(), [&](const auto& entry) {
    const Format::Traits traits = entry.second.make()->traits();
    return !traits.shares_extension &&
           (ends_it(traits.read_only_extension) || std::ranges::any_of(traits.extensions, ends_it));
  });
}

Content content_of(const std::string& path) try {
  Input input = open_input(path);
  const std::string_view head = input.peek(Format::head_size);
  if (head.empty() || !input.cut().empty()) return Content::unknown;
  if (is_trace_head(head)) return head.starts_with("op,id,address,size\n") ? Content::other : Content::trace;  // A log.
  const bool is_table = lower_case(path).find(".csv") != std::string::npos && !csv::has_columns(head, {"op"});
  return is_table || pickle::starts_like_a_pickle(head) ? Content::other : Content::unknown;
} catch (const InputError&) {
  return Content::unknown;
}

struct Listing {
  std::vector<Candidate> files;
  std::vector<std::string> folders;
};

bool by_number(const std::string& a, const std::string& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; }

Listing list(const std::string& folder, std::error_code& error) {
  Listing listing;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, error}) {
    Candidate file{entry.path(), lower_case(entry.path().filename().string())};
    std::error_code unknown;
    if (file.name.starts_with('.')) continue;
    if (entry.is_directory(unknown)) {
      listing.folders.push_back(file.path);
      continue;
    }
    strip_compression(file.name);
    file.has_own_extension = has_trace_extension(file.name);
    file.content = entry.is_regular_file(unknown) ? content_of(file.path) : Content::unknown;
    listing.files.push_back(std::move(file));
  }
  std::ranges::sort(listing.files, by_number, &Candidate::path);
  std::ranges::sort(listing.folders, by_number);
  return listing;
}

struct Choice {
  std::set<const Candidate*> files;
  bool is_numbered = false;  // The names leave no doubt that these are all the ranks.
};

/// Files that are named for ranks, or count up from 0, are the job. Otherwise all are, in one format each.
Choice choose(std::vector<const Candidate*> traces) {
  struct Family {
    bool is_numbered = false;
    std::size_t count = 0;
    int worth = 0;  // A copy in CSV or JSON keeps less than the recording.
    bool has_zero = false;

    auto operator<=>(const Family&) const = default;
  };
  const auto worth = [](const Candidate* file) {
    return file->has_own_extension ? file->name.ends_with(".csv") ? 1 : 2 : 0;
  };
  std::map<std::string, Family> families;
  for (const Candidate* file : traces) {
    Family& family = families[file->pattern()];
    ++family.count;
    family.worth = worth(file);
    family.has_zero |= file->is_number_zero();
    family.is_numbered = file->rank() || (family.has_zero && family.count > 1);
  }
  if (families.empty()) return {};
  const auto best = std::ranges::max_element(families, {}, [](const auto& entry) { return entry.second; });
  if (best->second.is_numbered) {
    // Another pattern may hold the ranks of another host, or the processes of a capture that have no rank.
    std::set<std::optional<std::uint64_t>> taken{std::nullopt};
    for (const Candidate* file : traces) taken.insert(file->pattern() == best->first ? file->rank() : std::nullopt);
    const bool names_ranks = taken.size() > 1;
    std::erase_if(traces, [&](const Candidate* file) {
      const bool is_process = file->pattern().find("pid#") != std::string::npos;
      return file->pattern() != best->first &&
             (!names_ranks || worth(file) != best->second.worth || !(is_process || taken.insert(file->rank()).second));
    });
  } else {
    // Profiles are the job only if they are its largest family, since mapsim's timelines are profiles too.
    std::erase_if(traces, [&](const Candidate* file) { return file->has_own_extension != (best->second.worth != 0); });
  }
  std::map<std::string, const Candidate*> by_stem;
  for (const Candidate* file : traces) {
    const Candidate*& kept = by_stem[file->stem()];
    if (kept == nullptr || worth(file) > worth(kept)) kept = file;
  }
  Choice choice{.is_numbered = best->second.is_numbered};
  for (const auto& entry : by_stem) choice.files.insert(entry.second);
  return choice;
}

/// A damaged file that is named like a rank stays in the job, so that loading it says what is wrong.
JobFolder job_among(const std::vector<Candidate>& files) {
  std::vector<const Candidate*> traces;
  for (const Candidate& file : files) {
    if (file.content == Content::trace) traces.push_back(&file);
  }
  const auto [chosen, is_numbered] = choose(traces);
  std::set<std::string> patterns;
  for (const Candidate* file : chosen) patterns.insert(file->pattern());
  JobFolder job;
  for (const Candidate& file : files) {
    const bool is_damaged = file.content != Content::trace &&
                            (patterns.contains(file.pattern()) ||
                             (file.content == Content::unknown && file.has_own_extension && !is_numbered));
    if (is_damaged || chosen.contains(&file)) {
      job.ranks.push_back(file.path);
    } else if (file.content == Content::trace) {
      job.left_out.push_back(file.path);
    }
  }
  return job;
}

/// The jobs at the first depth that has any.
std::vector<std::pair<std::string, JobFolder>> jobs_in(std::vector<std::string> folders) {
  std::vector<std::pair<std::string, JobFolder>> jobs;
  for (int depth = 0; depth < deepest_job && jobs.empty() && folders.size() <= most_folders; ++depth) {
    for (const std::string& folder : std::exchange(folders, {})) {
      std::error_code unreadable;
      const Listing listing = list(folder, unreadable);
      if (std::ranges::count(listing.files, Content::trace, &Candidate::content) != 0)
        jobs.emplace_back(folder, job_among(listing.files));
      folders.insert(folders.end(), listing.folders.begin(), listing.folders.end());
    }
  }
  return jobs;
}

}  // namespace

JobFolder scan_job_folder(const std::string& folder) {
  std::error_code error;
  const Listing listing = list(folder, error);
  if (error) throw PlacedError{printable(folder), error.message()};
  if (JobFolder job = job_among(listing.files); !job.ranks.empty()) return job;
  auto jobs = jobs_in(listing.folders);
  if (jobs.size() == 1) return std::move(jobs.front().second);
  if (jobs.empty()) throw PlacedError{printable(folder), "the folder holds no trace; name one, or a job's folder"};
  constexpr std::size_t most_shown = 5;
  std::vector<std::string> names;
  for (const auto& job : std::span{jobs}.first(std::min(jobs.size(), most_shown)))
    names.push_back(printable(job.first));
  throw PlacedError{printable(folder),
                    fmt::format("{} below it hold traces; name one of them: {}{}", counted(jobs.size(), "folder"),
                                joined(names), jobs.size() > most_shown ? " and so on" : "")};
}

}  // namespace mapsim
