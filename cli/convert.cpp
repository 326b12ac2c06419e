#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "cli/common.hpp"
#include "cli/machine_setup.hpp"
#include "cli/progress_bar.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "sim/record.hpp"
#include "traces/format.hpp"
#include "traces/job.hpp"
#include "traces/save.hpp"

namespace mapsim::cli {
namespace {

Json::Members written(const std::string& from, const std::string& to, std::uint64_t events,
                      const std::vector<std::string>& notes, const Arguments& arguments) {
  const bool json = arguments.has(json_flag);
  if (!json) fmt::print("wrote {} to {}\n", counted(events, "event"), printable(to));
  print_notes(notes, json);
  return {{"trace", from}, {"output", to}, {"events", events}, {"notes", Json::array(notes)}};
}

Json::Members write_timeline(const std::string& from, const std::string& to, const Arguments& arguments,
                             MachineSetup& setup) {
  const Selection selection = selection_from(arguments);
  protect_inputs(from, selection, to);
  setup.protect_inputs(to);
  if (format_for(to)->traits().extensions.front() != ".json")
    fail("{}: only a Chrome trace shows a machine; end the name with .json", printable(to));
  const TraceFile file = load_trace(from, selection);
  const Source source{&select_run(file, from, selection.device), &file.symbols};
  TimelineFile timeline{to, setup.machine, {from}};
  setup.options.timeline = timeline.get();
  setup.options.wants_bounds = false;
  const Outcome outcome = at_place(printable(from), [&] {
    return replay_on(setup.machine, {&source, 1}, replay_options_from(arguments), setup.options);
  });
  timeline.commit();
  Result result = outcome.allocations.front();
  if (result.oom) result.notes.push_back("it ends out of memory: " + describe(result.oom));
  return written(from, to, result.events, result.notes, arguments);
}

Json::Members convert_file(const std::string& from, const std::string& to, const Arguments& arguments) {
  if (const auto setup = MachineSetup::from(arguments)) return write_timeline(from, to, arguments, *setup);
  ReplayOptions options = replay_options_from(arguments);
  const Selection selection = selection_from(arguments);
  const auto device = selection.device;
  const bool is_what_if = options.allocator || options.capacity || arguments.has(addresses_flag);
  protect_inputs(from, selection, to);
  const Format::Traits traits = format_for(to)->traits();
  if (is_what_if && !traits.keeps_recording) {
    fail(
        "{}: this format holds requests only, which no allocator or capacity changes; write .mtrace, .json or .pickle, "
        "or use replay --log",
        printable(to));
  }

  const TraceFile file = load_trace(from, selection);
  const Run& chosen = select_run(file, from, device);
  std::vector<std::string> notes;
  const auto is_written = [&](const Run& run) {
    const bool fits = !traits.holds_only_gpus || (run.process == chosen.process && run.device != cpu_device);
    return &run == &chosen || (!device && traits.holds_many_runs && fits);
  };
  if (!device && !std::ranges::all_of(file.runs, is_written)) {
    notes.push_back(
        traits.holds_many_runs
            ? "only one process's GPUs are written; choose others with --process or --device"
            : fmt::format("only device {} is written; choose another with --device", device_name(chosen.device)));
  }

  if (chosen.recording && !traits.keeps_recording) {
    const auto capacity = implied_capacity(chosen, recorded_settings(chosen, notes));
    notes.push_back(fmt::format("this format holds requests only; to replay them as recorded, give --allocator {}{}",
                                on_recorded_release(chosen, Spec::parse(chosen.recording->allocator)).text(),
                                capacity ? fmt::format(" --capacity {}", capacity->count) : ""));
  }

  std::deque<RecordedReplay> simulated;
  std::vector<const Run*> runs;
  std::uint64_t events = 0;
  for (const Run& run : file.runs) {
    if (!is_written(run)) continue;
    runs.push_back(&run);
    const bool has_segments = run.recording && !run.recording->at_driver_level;
    if (is_what_if || (traits.needs_segments && !has_segments) ||
        (traits.needs_recording && !(run.recording && run.recording->end))) {
      ProgressBar bar{"replaying"};
      options.progress = bar.progress();
      const auto& [result, replayed] =
          simulated.emplace_back(at_place(printable(from), [&] { return record_replay(run, file.symbols, options); }));
      runs.back() = &replayed;
      notes.push_back(fmt::format("device {} is simulated with {}{}", device_name(run.device), result.allocator,
                                  result.oom ? ", and ends out of memory: " + describe(result.oom) : ""));
      notes.insert(notes.end(), result.notes.begin(), result.notes.end());
    }
    if (traits.holds_only_gpus && run.trace.peak_requested == 0_B && !run.trace.buffers.empty())
      notes.push_back(
          fmt::format("device {} has no device memory, which is all that this format holds", device_name(run.device)));
    events += runs.back()->trace.events.size();
  }
  save(to, file.symbols, runs);
  return written(from, to, events, notes, arguments);
}

/// A job becomes a folder again, whose name says the format of the files in it.
Exit convert(const Arguments& arguments) {
  const std::string& from = arguments.operands[0];
  const std::string& to = arguments.operands[1];
  if (!is_job(from)) {
    const Json summary = Json::object(convert_file(from, to, arguments));
    if (arguments.has(json_flag)) print(summary);
    return Exit::done;
  }
  refuse_to_overwrite(from, to);
  const std::string_view extension = format_for(to)->traits().extensions.front();
  const std::vector<std::string> paths = files_of_job(from);
  std::set<std::string> targets;
  std::vector<Json::Members> ranks;
  std::error_code left_to_the_writer;
  std::filesystem::create_directory(to, left_to_the_writer);
  for (const std::string& path : paths) {
    std::string name = file_name(path);
    strip_compression(name);
    const std::string target = fmt::format("{}/{}{}", to, name.substr(0, name.rfind('.')), extension);
    if (!targets.insert(target).second) fail("two traces would become {}; rename one", printable(target));
    ranks.push_back(convert_file(path, target, arguments));
  }
  if (arguments.has(json_flag)) print(json_of_job(ranks, 0));
  return Exit::done;
}

Command convert_command() {
  return {.name = "convert",
          .operands = "IN OUT",
          .fewest_operands = 2,
          .most_operands = 2,
          .summary = "Write a trace as .mtrace, .csv, .json for Perfetto, or .pickle for PyTorch's viewer",
          .example = "mapsim convert snapshot.pickle what-if.pickle --allocator torch,max_split_size_mb:128",
          .flags = with_machine_flags(
              {{allocator_flag.name, "SPEC", "write a run simulated with this allocator, not the recorded one"},
               capacity_flag,
               {device_flag.name, device_flag.value, "default: all devices, or for CSV the one that replay chooses"},
               process_flag,
               profile_flag,
               steps_flag,
               addresses_flag,
               json_flag}),
          .run = convert};
}

const CommandRegistration convert_registration{100, convert_command};

}  // namespace
}  // namespace mapsim::cli
