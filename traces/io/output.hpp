// Writes a file so that it appears whole or not at all. A name that ends in .gz or .zst is compressed.
#pragma once

#include <string>
#include <string_view>

#include "traces/io/compression.hpp"

namespace mapsim {

/// Every failure is an InputError that names the file.
class Output {
 public:
  explicit Output(std::string path);
  /// One that only gathers its `bytes`.
  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  /// Without `commit`, whatever was at the path stays as it was.
  ~Output();

  void write(std::string_view bytes) {
    buffer_ += bytes;
    if (buffer_.size() >= std::size_t{1} << 20U) flush();
  }
  void commit();
  [[nodiscard]] std::string bytes() && { return std::move(buffer_); }

 private:
  void flush();

  std::string path_;
  std::string target_;     // The path, through symbolic links.
  std::string temporary_;  // Empty for a pipe or a device, which is written in place.
  Compression compression_{};
  int descriptor_ = -1;
  std::string buffer_;
};

/// Throws InputError, with the cause that `errno` gives.
[[noreturn]] void fail_to_write(const std::string& path);
/// To the open file of that name. Throws InputError.
void write_all(int descriptor, std::string_view bytes, const std::string& path);

/// Throws InputError if both name one file.
void refuse_to_overwrite(const std::string& input, const std::string& output);

}  // namespace mapsim
