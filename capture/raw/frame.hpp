// A raw file is what one process leaves while it runs: frames, each appended in one write. The recorder and the Python
// hook (python/_mapsim_hook/spool.py) append to the same file. Only the release that wrote it need read it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace mapsim::capture {

/// The environment variables by which `mapsim capture` instructs the job.
namespace variable {
inline constexpr const char* spool = "MAPSIM_SPOOL";
inline constexpr const char* stacks = "MAPSIM_STACKS";
inline constexpr const char* arguments = "MAPSIM_ARGUMENTS";
inline constexpr const char* operators = "MAPSIM_OPERATORS";
}  // namespace variable

enum class FrameKind : std::uint8_t {
  start = 1,    ///< The recorder starts; again after an exec. Its payload is a StartFrame.
  records = 2,  ///< The 32-bit number of a thread's log, and more of that log.
  python = 3,   ///< A gzipped pickle: the newest part of a framework's history.
  end = 4,      ///< The recorder saw the process exit.
};

struct FrameHeader {
  static constexpr std::array<char, 4> raw_signature{'\x89', 'M', 'S', 'R'};
  static constexpr std::uint8_t raw_version = 1;

  std::array<char, 4> signature = raw_signature;
  std::uint8_t version = raw_version;
  FrameKind kind{};
  /// The errno of a write that failed. A full disk takes no new frame, so it is put into the writer's first one.
  std::uint16_t write_error = 0;
  std::uint32_t length = 0;
  std::uint32_t checksum = 0;  ///< Adler-32 of the payload.
};
static_assert(sizeof(FrameHeader) == 16);

struct StartFrame {
  std::int32_t process = 0;
  std::int32_t rank = -1;
};

/// The recorder links no zlib, because the job may bring another.
inline std::uint32_t adler32(std::string_view bytes, std::uint32_t before = 1) {
  constexpr std::uint32_t prime = 65521;
  constexpr std::size_t longest_run = 5552;  // The sums cannot overflow within this many bytes.
  std::uint32_t low = before & 0xFFFFU;
  std::uint32_t high = before >> 16U;
  while (!bytes.empty()) {
    const std::string_view run = bytes.substr(0, longest_run);
    for (const char byte : run) high += low += static_cast<unsigned char>(byte);
    low %= prime;
    high %= prime;
    bytes.remove_prefix(run.size());
  }
  return high << 16U | low;
}

}  // namespace mapsim::capture
