// Sizes and addresses as types that do not convert into each other. Ranges are half-open.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace mapsim {

struct Bytes {
  std::uint64_t count = 0;

  friend constexpr auto operator<=>(Bytes, Bytes) = default;
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return {a.count + b.count}; }
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return {a.count - b.count}; }
  friend constexpr Bytes operator*(Bytes a, std::uint64_t factor) { return {a.count * factor}; }
  friend constexpr Bytes operator/(Bytes a, std::uint64_t divisor) { return {a.count / divisor}; }
  friend constexpr std::uint64_t operator/(Bytes a, Bytes b) { return a.count / b.count; }
  friend constexpr Bytes operator%(Bytes a, Bytes b) { return {a.count % b.count}; }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  constexpr Bytes& operator-=(Bytes other) { return *this = *this - other; }
};

struct VirtualAddress {
  std::uint64_t value = 0;

  friend constexpr auto operator<=>(VirtualAddress, VirtualAddress) = default;
  friend constexpr VirtualAddress operator+(VirtualAddress a, Bytes offset) { return {a.value + offset.count}; }
  friend constexpr VirtualAddress operator-(VirtualAddress a, Bytes offset) { return {a.value - offset.count}; }
  friend constexpr Bytes operator-(VirtualAddress a, VirtualAddress b) { return {a.value - b.value}; }
  constexpr VirtualAddress& operator+=(Bytes offset) { return *this = *this + offset; }
};

constexpr Bytes operator""_B(unsigned long long n) { return {n}; }
constexpr Bytes operator""_KiB(unsigned long long n) { return {n << 10U}; }
constexpr Bytes operator""_MiB(unsigned long long n) { return {n << 20U}; }
constexpr Bytes operator""_GiB(unsigned long long n) { return {n << 30U}; }
constexpr Bytes operator""_TiB(unsigned long long n) { return {n << 40U}; }

/// The largest size that a request, a segment or a capacity may have (1 PiB). Sums of such sizes cannot overflow.
inline constexpr Bytes max_size = 1024_TiB;
/// No segment or block starts above this, so an address plus a size cannot overflow either.
inline constexpr VirtualAddress highest_address{std::uint64_t{1} << 62U};

constexpr Bytes round_down(Bytes size, Bytes step) { return size - size % step; }
constexpr Bytes round_up(Bytes size, Bytes step) { return round_down(size + step - 1_B, step); }
constexpr bool is_aligned(VirtualAddress address, Bytes step) { return address.value % step.count == 0; }

/// Reads `1048576`, `80GiB`, `80 GB` or `1.5g`. kB, MB and GB are powers of 1000; KiB, MiB, GiB and a bare k, m or g
/// of 1024. Throws InputError for anything else, and above `max_size`.
Bytes parse_size(std::string_view text);

/// For people: `512 B`, `1.50 MiB`, `56.9 GiB`.
std::string format_size(Bytes size);
/// For people: `340 us`, `1.25 ms`, `2.00 s`.
std::string format_seconds(double seconds);

}  // namespace mapsim
