#include "traces/format.hpp"

#include <algorithm>
#include <array>
#include <new>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim {
namespace {

constexpr std::string_view what_is_read = "mapsim reads PyTorch memory snapshots, CSV traces and .mtrace";

/// Files that people mistake for traces.
void refuse_known_strangers(std::string_view head) {
  using namespace std::string_view_literals;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> strangers{{
      {"PK\x03\x04",
       "a zip archive, such as a workbook or the work of torch.save; save a workbook as CSV, and a "
       "snapshot with torch.cuda.memory._dump_snapshot"},
      {"\xD0\xCF\x11\xE0", "an Excel workbook; save it as CSV"},
      {"SQLite format 3", "an SQLite database"},
      {"\xFD"
       "7zXZ\0"sv,
       "compressed with xz; unpack it, or use gzip or zstd"},
      {"BZh9", "compressed with bzip2; unpack it, or use gzip or zstd"},
      {"version https://git-lfs", "a Git LFS pointer; fetch the real file with git lfs pull"},
      {"<!DOCTYPE", "a web page; download the raw file"},
      {"{", "JSON, such as a profiler writes"},
      {"[{", "JSON, such as a profiler writes"},
  }};
  for (const auto& [start, what] : strangers) {
    if (trim(head).starts_with(start)) fail("byte 0: it is {}. {}", what, what_is_read);
  }
}

TraceFile read_any(Input& input) {
  const std::string_view head = input.peek(std::size_t{1} << 16U);
  if (head.empty()) fail("it is empty; check that the job which wrote it got as far as saving it");
  for (const Format::Match wanted : {Format::Match::yes, Format::Match::perhaps}) {
    for (const auto& [name, entry] : Registry<Format>::global().entries()) {
      const auto format = entry.make();
      if (format->match(head) != wanted) continue;
      TraceFile file = format->read(input);
      file.format = name;
      return file;
    }
    refuse_known_strangers(head);
  }
  fail("byte 0: it is not a trace; it starts with {}. {}", in_quotes(head.substr(0, 12)), what_is_read);
}

}  // namespace

TraceFile load(const std::string& path, const Progress& progress) {
  return at_place(printable(path), [&] {
    try {
      Input input = open_input(path, progress);
      return read_any(input);
    } catch (const std::bad_alloc&) {
      fail("this machine has too little memory to load it; use a larger one, or record a shorter run");
    }
  });
}

std::unique_ptr<Format> format_for(const std::string& path) {
  std::string name = lower_case(path);
  strip_compression(name);
  std::vector<std::string> known;
  for (const auto& entry : Registry<Format>::global().entries()) {
    auto format = entry.second.make();
    for (const std::string_view extension : format->traits().extensions) {
      if (name.ends_with(extension)) return format;
      known.emplace_back(extension);
    }
  }
  throw PlacedError{printable(path), "its extension names no format; end it with one of: " + joined(known)};
}

void save(const std::string& path, const Symbols& symbols, std::span<const Run* const> runs) {
  const auto format = format_for(path);
  Output output{path};
  at_place(printable(path), [&] { format->write(symbols, runs, output); });
  output.commit();
}

}  // namespace mapsim
