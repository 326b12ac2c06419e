#include <algorithm>
#include <chrono>

#include "cli/common.hpp"
#include "cli/progress_bar.hpp"
#include "cli/table.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "sim/log_writer.hpp"

namespace mapsim::cli {
namespace {

Flag allocators_flag() { return {allocator_flag.name, "SPEC", allocator_flag.help + "; repeat it to compare", true}; }
Flag log_flag() { return {"log", "FILE", "write each block and driver call as CSV"}; }

struct Report {
  std::string path;
  const Run* run = nullptr;
  double load_seconds = 0;
  std::vector<Result> results;
};

/// The run's notes, and each result's once.
std::vector<std::string> notes_of(const Run& run, std::span<const Result> results) {
  std::vector<std::string> notes = run.notes;
  for (const Result& result : results) {
    for (const std::string& note : result.notes) {
      if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
  }
  return notes;
}

void print_json(const Report& report) {
  std::vector<Json> rows;
  rows.reserve(report.results.size());
  for (const Result& result : report.results) {
    rows.push_back(Json::object({{"trace", report.path},
                                 {"device", json_of_device(report.run->device)},
                                 {"allocator", result.allocator},
                                 {"capacity", result.capacity},
                                 {"events", result.events},
                                 {"allocations", result.allocations},
                                 {"peak_requested", result.peak_requested},
                                 {"peak_allocated", result.peak_allocated},
                                 {"peak_reserved", result.peak_reserved},
                                 {"final_reserved", result.final_reserved},
                                 {"fragmentation", result.fragmentation()},
                                 {"driver_allocs", result.driver_allocs},
                                 {"driver_frees", result.driver_frees},
                                 {"driver_seconds", result.driver_seconds},
                                 {"oom", json_of(result.oom)},
                                 {"from_recorded_start", result.from_recorded_start},
                                 {"load_seconds", report.load_seconds},
                                 {"replay_seconds", result.replay_seconds},
                                 {"notes", Json::array(notes_of(*report.run, {&result, 1}))}}));
  }
  (rows.size() == 1 ? rows.front() : Json::array(rows)).print();
}

std::string percent(double share) { return fmt::format("{:.1f}%", share * 100); }
std::string capacity_of(const Result& result) { return result.capacity ? format_size(*result.capacity) : "unlimited"; }

void print_one(const Report& report) {
  const Result& result = report.results.front();
  Table table{"<<"};
  table.add({"trace", fmt::format("{} (device {})", report.path, device_name(report.run->device))});
  table.add({"allocator", result.allocator});
  table.add({"capacity", capacity_of(result)});
  table.add(
      {"replayed", fmt::format("{}, {}", counted(result.events, "event"), counted(result.allocations, "allocation"))});
  table.add({"peak requested", format_size(result.peak_requested)});
  table.add({"peak allocated", format_size(result.peak_allocated)});
  table.add({"peak reserved", format_size(result.peak_reserved)});
  table.add({"final reserved", format_size(result.final_reserved)});
  table.add({"fragmentation", percent(result.fragmentation())});
  table.add(
      {"driver calls", fmt::format("{}, {}; about {} at assumed costs", counted(result.driver_allocs, "allocation"),
                                   counted(result.driver_frees, "free"), format_seconds(result.driver_seconds))});
  table.add({"out of memory", describe(result.oom)});
  fmt::print("{}", table.text());
}

void print_comparison(const Report& report) {
  const Trace& trace = report.run->trace;
  Table table{"<>>>><"};
  table.add({"allocator", "peak reserved", "fragmentation", "driver calls", "driver time", "out of memory"});
  for (const Result& result : report.results) {
    table.add({result.allocator, format_size(result.peak_reserved), percent(result.fragmentation()),
               with_commas(result.driver_allocs + result.driver_frees), format_seconds(result.driver_seconds),
               describe(result.oom)});
  }
  fmt::print("{}: {}, peak requested {}, capacity {}\n\n{}", printable(report.path),
             counted(trace.events.size(), "event"), format_size(trace.peak_requested),
             capacity_of(report.results.front()), table.text());
}

Exit replay_trace(const Arguments& arguments) {
  ReplayOptions options = replay_options_from(arguments);
  std::vector<std::optional<Spec>> allocators;
  for (const std::string& text : arguments.all(allocator_flag)) allocators.emplace_back(allocator_from(text));
  if (allocators.empty()) allocators.emplace_back();
  const auto device = device_from(arguments);
  Report report{arguments.operands.front()};

  std::optional<Output> log;
  if (const auto path = arguments.one(log_flag())) {
    if (allocators.size() > 1) fail("--log holds one replay; give --allocator once");
    refuse_to_overwrite(report.path, *path);
    log.emplace(*path);
  }

  const auto began = std::chrono::steady_clock::now();
  const TraceFile file = load_trace(report.path);
  report.load_seconds = std::chrono::duration<double>{std::chrono::steady_clock::now() - began}.count();
  report.run = &select_run(file, report.path, device);
  if (log) options.observer = log_writer(report.run->trace, file.symbols, *log);
  for (const auto& allocator : allocators) {
    ProgressBar bar{"replaying"};
    options.allocator = allocator;
    options.progress = bar.progress();
    report.results.push_back(at_place(printable(report.path), [&] { return replay(*report.run, options); }));
  }
  if (log) log->commit();

  const bool json = arguments.has(json_flag);
  json ? print_json(report) : report.results.size() == 1 ? print_one(report) : print_comparison(report);
  print_notes(notes_of(*report.run, report.results), json);
  return Exit::done;
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .operands = "TRACE",
          .summary = "Simulate a trace under an allocator and a capacity",
          .example = "mapsim replay snapshot.pickle --allocator torch,expandable_segments:True --capacity 24GiB",
          .flags = {allocators_flag(), capacity_flag, device_flag, addresses_flag, log_flag(), json_flag},
          .run = replay_trace};
}

}  // namespace mapsim::cli
