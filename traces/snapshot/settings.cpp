// `allocator_settings` holds the last string that PyTorch parsed, and the values then in force. The values win: a later
// call may have set one key and left the others.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "traces/snapshot/contents.hpp"

namespace mapsim::snapshot {
namespace {

using pickle::Document;
using pickle::Value;

Spec from_string(std::string text) {
  std::erase(text, ' ');  // As PyTorch does.
  try {
    return Spec::parse(text);
  } catch (const InputError&) {
    return {"torch", {}};  // PyTorch stores a string before it checks it.
  }
}

/// Empty if rounding is off.
std::string divisions_text(const Document& document, Value table) {
  std::vector<std::uint64_t> parts;
  std::vector<std::string> items;
  for (std::uint64_t mib = 1; mib <= 32768; mib *= 2) {
    parts.push_back(document.integer(document.get(table, std::to_string(mib))).value_or(0));
    items.push_back(fmt::format("{}:{}", mib, parts.back()));
  }
  const auto [least, most] = std::ranges::minmax(parts);
  if (most <= 1) return "";
  return least == most ? std::to_string(most) : "[" + joined(items, ",") + "]";
}

}  // namespace

Spec read_settings(const Document& document, Value settings) {
  const auto get = [&](std::string_view key) { return document.get(settings, key); };
  const std::string_view conf = document.text(get("PYTORCH_CUDA_ALLOC_CONF"));
  if (const auto other = document.text(get("mapsim_allocator")); !other.empty()) return from_string(std::string{other});
  Spec spec = from_string(fmt::format("torch,{}", conf.empty() ? document.text(get("PYTORCH_ALLOC_CONF")) : conf));
  const auto settle = [&](std::string_view key, const std::string& value) {
    value.empty() ? spec.erase(key) : spec.set(key, value);
  };

  if (const auto bytes = document.integer(get("max_split_size"))) {
    settle("max_split_size_mb", *bytes == 0 || *bytes > max_size.count ? "" : std::to_string(Bytes{*bytes} / 1_MiB));
  }
  if (const auto share = document.real(get("garbage_collection_threshold"))) {
    settle("garbage_collection_threshold", *share > 0 ? fmt::format("{}", *share) : "");
  }
  if (const Value flag = get("expandable_segments"); !flag.is(Value::Type::none)) {
    settle("expandable_segments", flag.index() != 0 ? "True" : "");
  }
  if (const Value table = get("roundup_power2_divisions"); table.is(Value::Type::dict)) {
    settle("roundup_power2_divisions", divisions_text(document, table));
  }
  return spec;
}

}  // namespace mapsim::snapshot
