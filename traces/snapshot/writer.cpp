#include "traces/snapshot/writer.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "core/spec.hpp"
#include "core/text.hpp"
#include "traces/pickle/pickler.hpp"
#include "traces/snapshot/contents.hpp"

namespace mapsim::snapshot {
namespace {

using pickle::Pickler;

/// A reader knows a retry by its releases having the very same list of frames as the request. So that list is never
/// left out of a retry, and is never shared with an empty_cache.
enum class Call : std::uint8_t { ordinary, retry, empty_cache };

class FrameWriter {
 public:
  FrameWriter(Pickler& out, const Symbols& symbols) : out_{out}, symbols_{symbols}, frames_(symbols.frame_count()) {}

  void write(StackId stack, Call call = Call::ordinary) {
    out_.word("frames");
    const bool needs_a_frame = call == Call::retry && stack == StackId::none;
    Pickler::Memo& list = lists_[{stack, call == Call::empty_cache || needs_a_frame ? call : Call::ordinary}];
    if (list != Pickler::Memo::none) {
      out_.recall(list);
      return;
    }
    out_.begin_list();
    if (needs_a_frame) write_frame("mapsim", "a request that had to retry", 0);
    for (const FrameId id : symbols_[stack]) {
      Pickler::Memo& frame = frames_[index_of(id)];
      if (frame != Pickler::Memo::none) {
        out_.recall(frame);
      } else {
        frame = write_frame(symbols_[symbols_[id].file], symbols_[symbols_[id].function], symbols_[id].line).remember();
      }
    }
    list = out_.end_list().remember();
  }

 private:
  Pickler& write_frame(std::string_view file, std::string_view function, std::int64_t line) {
    return out_.begin_dict()
        .word("filename")
        .word(file)
        .word("name")
        .text(function)
        .word("line")
        .signed_integer(line)
        .end_dict();
  }

  Pickler& out_;
  const Symbols& symbols_;
  std::vector<Pickler::Memo> frames_;
  std::map<std::pair<StackId, Call>, Pickler::Memo> lists_;
};

class RunWriter {
 public:
  RunWriter(Pickler& out, FrameWriter& frames, const Run& run)
      : out_{out}, frames_{frames}, run_{run}, trace_{run.trace}, recording_{present(run.recording)} {}

  void write_segments(std::size_t& count) {
    for (const Event& event : trace_.events) {
      if (event.op == Op::free && event.route == Route::later) held_.insert(event.subject);
    }
    for (const Settled& settled : trace_.settled) held_.erase(settled.buffer);
    for (const LayoutSegment& segment : present(recording_.end)) {
      write_segment(segment);
      out_.after_item(++count);
    }
  }

  void write_history() {
    for (event_ = 0; event_ < trace_.events.size(); ++event_) {
      const Event& event = trace_.events[event_];
      if (event.is_request()) write_request(event);
      if (event.op == Op::free && (event.route == Route::allocator || event.route == Route::later)) {
        write_block_entry("free_requested", event.subject, stack_here());
        if (event.route == Route::allocator) write_block_entry("free_completed", event.subject, stack_here());
      }
      write_settled(settled_due_ += event.settles());
      write_changes(Call::empty_cache);
    }
    write_changes(Call::empty_cache);
  }

 private:
  void write_pool(std::string_view key, Pool pool) {
    out_.word(key).pair(trace_.pools[index_of(pool)].first, trace_.pools[index_of(pool)].second);
  }

  void write_block(VirtualAddress address, Bytes size, Bytes requested, std::string_view state, StackId stack) {
    out_.begin_dict().word("address").integer(address.value).word("size").integer(size.count);
    out_.word("requested_size").integer(requested.count).word("state").word(state);
    frames_.write(stack);
    out_.end_dict().after_item(++items_);
  }

  void write_segment(const LayoutSegment& segment) {
    out_.begin_dict().word("device").integer(static_cast<std::uint64_t>(std::max(run_.device, 0)));
    out_.word("address").integer(segment.address.value).word("total_size").integer(segment.size.count);
    out_.word("stream").integer(trace_.streams[index_of(segment.stream)].handle);
    out_.word("segment_type").word(segment.small ? "small" : "large").word("is_expandable").flag(segment.expandable);
    if (segment.range_size != 0_B) {
      out_.word("expandable_segment_base").integer(segment.range.value);
      out_.word("expandable_reservation_size").integer(segment.range_size.count);
    }
    write_pool("segment_pool_id", segment.pool);
    frames_.write(segment.stack);

    Bytes allocated;
    Bytes active;
    Bytes requested;
    VirtualAddress next = segment.address;
    out_.word("blocks").begin_list();
    for (const LayoutBlock& block : segment.blocks) {
      const bool held = held_.contains(block.buffer);
      if (next < block.address) write_block(next, block.address - next, {}, "inactive", StackId::none);
      write_block(block.address, block.size, block.requested, held ? "active_pending_free" : "active_allocated",
                  trace_.buffers[block.buffer].stack);
      next = block.address + block.size;
      allocated += held ? 0_B : block.size;
      active += block.size;
      requested += block.requested;
    }
    if (next < segment.end()) write_block(next, segment.end() - next, {}, "inactive", StackId::none);
    out_.end_list().word("allocated_size").integer(allocated.count).word("active_size").integer(active.count);
    out_.word("requested_size").integer(requested.count).end_dict();
  }

  [[nodiscard]] StackId stack_here() const { return trace_.stacks.empty() ? StackId::none : trace_.stacks[event_]; }
  [[nodiscard]] std::int64_t time_here() const { return trace_.times.empty() ? 0 : trace_.times[event_]; }

  template <class Thing>
  void write_entry(std::string_view action, std::string_view key, std::uint64_t value, const Thing& thing,
                   std::int64_t time, StackId stack, Call call) {
    out_.begin_dict().word("action").word(action).word(key).integer(value).word("size").integer(thing.size.count);
    out_.word("stream").integer(trace_.streams[index_of(thing.stream)].handle);
    if (time != 0) out_.word("time_us").signed_integer(time / 1000);
    if (trace_.pools.size() > 1) write_pool("pool_id", thing.pool);
    frames_.write(stack, call);
    out_.end_dict().after_item(++items_);
  }

  void write_block_entry(std::string_view action, std::uint32_t buffer, StackId stack, Call call = Call::ordinary) {
    write_entry(action, "addr", recording_.addresses[buffer].value, trace_.buffers[buffer], time_here(), stack, call);
  }

  void write_settled(std::size_t due, Call call = Call::ordinary) {
    for (; settled_ < due; ++settled_)
      write_block_entry("free_completed", trace_.settled[settled_].buffer, stack_here(), call);
  }

  [[nodiscard]] std::span<const SegmentEvent> changes_here() const {
    const auto rest = std::span{recording_.segment_events}.subspan(change_);
    return {rest.begin(),
            std::ranges::find_if(rest, [&](const SegmentEvent& change) { return change.event != event_; })};
  }

  void write_changes(Call call) {
    constexpr std::array names{"segment_alloc", "segment_free", "segment_map", "segment_unmap"};
    for (const SegmentEvent& change : changes_here()) {
      const StackId stack = call == Call::retry ? trace_.buffers[trace_.events[event_].subject].stack : change.stack;
      write_entry(names.at(index_of(change.action)), "addr", change.address.value, change, change.time, stack, call);
      ++change_;
    }
  }

  void write_request(const Event& event) {
    if (event.route != Route::allocator) return;
    const bool retried = std::ranges::any_of(changes_here(), &SegmentEvent::releases);
    const Call call = retried ? Call::retry : Call::ordinary;
    if (retried || event.op == Op::attempt) {  // It waited for the frees that the trace completes right after it.
      std::size_t due = settled_due_;
      for (std::size_t i = event_ + 1; i < trace_.events.size() && trace_.events[i].op == Op::complete; ++i) {
        due += trace_.events[i].slot;
      }
      write_settled(due, Call::retry);
    }
    write_changes(call);
    const Buffer& buffer = trace_.buffers[event.subject];
    if (event.op == Op::alloc) return write_block_entry("alloc", event.subject, buffer.stack, call);
    const auto failure = std::ranges::lower_bound(recording_.failures, event_, {}, &Failure::event);
    const Bytes left = failure == recording_.failures.end() ? 0_B : failure->device_free;
    write_entry("oom", "device_free", left.count, buffer, time_here(), buffer.stack, call);
  }

  Pickler& out_;
  FrameWriter& frames_;
  const Run& run_;
  const Trace& trace_;
  const Recording& recording_;
  std::set<std::uint32_t> held_;  // Buffers whose free is still pending at the end.
  std::size_t items_ = 0;
  std::size_t event_ = 0;
  std::size_t change_ = 0;
  std::size_t settled_ = 0;
  std::size_t settled_due_ = 0;
};

void write_settings(Pickler& out, const Recording& recording) {
  const Spec spec = Spec::parse(recording.allocator);
  Spec asked = recording.asked_settings.empty() ? spec : Spec::parse(recording.asked_settings);
  if (!recording.switches.empty())
    asked.set("expandable_segments", recording.switches.back().expandable ? "True" : "False");
  const std::string conf =
      asked.name == "torch" && !asked.settings.empty() ? asked.text().substr(asked.name.size() + 1) : "";
  out.word("allocator_settings").begin_dict().word("PYTORCH_CUDA_ALLOC_CONF").text(conf);
  if (spec.name != "torch") out.word("mapsim_allocator").text(recording.allocator);
  if (!recording.oldest_release.empty()) out.word("mapsim_oldest_release").text(recording.oldest_release);
  out.end_dict();
}

void write_annotations(Pickler& out, const Symbols& symbols, std::span<const Run* const> runs) {
  std::size_t count = 0;
  out.word("external_annotations").begin_list();
  for (const Run* run : runs) {
    for (const Annotation& annotation : run->trace.annotations) {
      out.begin_dict()
          .word("name")
          .word(symbols[annotation.name])
          .word("stage")
          .word(annotation.begins ? "START" : "END");
      out.word("device").signed_integer(run->device).word("time_us").signed_integer(annotation.time / 1000);
      out.end_dict().after_item(++count);
    }
  }
  out.end_list();
}

}  // namespace

void write(const Symbols& symbols, std::span<const Run* const> runs, Output& output) {
  std::map<std::int32_t, const Run*> devices;
  for (const Run* run : runs) {
    if (run->device >= most_devices || !devices.emplace(std::max(run->device, 0), run).second) {
      fail("a snapshot holds one run for each of up to {} devices; choose one with --device",
           with_commas(most_devices));
    }
  }
  Pickler out{output};
  FrameWriter frames{out, symbols};
  std::size_t segments = 0;
  out.begin_dict().word("segments").begin_list();
  for (const auto& device : devices) RunWriter{out, frames, *device.second}.write_segments(segments);
  out.end_list().word("device_traces").begin_list();
  for (std::int32_t index = 0; index <= devices.rbegin()->first; ++index) {
    out.begin_list();
    if (devices.contains(index)) RunWriter{out, frames, *devices[index]}.write_history();
    out.end_list();
  }
  out.end_list();
  write_settings(out, present(runs.front()->recording));
  write_annotations(out, symbols, runs);
  out.end_dict().finish();
}

}  // namespace mapsim::snapshot
