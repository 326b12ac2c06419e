// File formats. Each registers itself; a file is read by its content and written by its name's extension.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/registry.hpp"
#include "traces/io/input.hpp"
#include "traces/io/output.hpp"
#include "traces/trace_file.hpp"

namespace mapsim {

class Format {
 public:
  static constexpr std::string_view kind = "format";
  using Factory = std::unique_ptr<Format>();

  enum class Match : std::uint8_t { no, perhaps, yes };

  struct Traits {
    std::vector<std::string_view> extensions;
    bool holds_many_runs = false;
    bool needs_recording = false;  ///< Each run must have one, with its final layout.
    bool keeps_recording = false;
  };

  virtual ~Format() = default;

  [[nodiscard]] virtual Traits traits() const = 0;
  /// `head` is the first 64 KiB or more, or the whole file.
  [[nodiscard]] virtual Match match(std::string_view head) const = 0;
  /// Leaves the runs sealed. Throws InputError, with the place in the file.
  [[nodiscard]] virtual TraceFile read(Input& input) const = 0;
  virtual void write(const Symbols& symbols, std::span<const Run* const> runs, Output& output) const = 0;
};

/// Throws InputError, with the file's name in front.
TraceFile load(const std::string& path, const Progress& progress = {});

/// The format that the extension of `path` asks for. Throws InputError.
std::unique_ptr<Format> format_for(const std::string& path);
void save(const std::string& path, const Symbols& symbols, std::span<const Run* const> runs);

}  // namespace mapsim
