#include "capture/observer/values/rules.hpp"

#include <ATen/ops/arange.h>

namespace mapsim::observer {
namespace {

/// A result with more elements stays absent, so that a guess is made as late as possible.
constexpr std::int64_t most_guessed = 64;

Values guessed_by(const char* rule) { return {Knowledge::guessed, rule}; }

std::int64_t dimension_of(const Call& call) {
  const c10::IValue& dimension = call.argument("dim");
  return dimension.isInt() ? dimension.toInt() : -1;
}

/// Rows take the next indices in turn, so each index is chosen equally often. They start in the middle, because the
/// tokens that end a text lie at the ends of a vocabulary. A recomputation gets the same indices again.
void spread_indices(const Call& call, const Tensor& indices) {
  const Tensor& values = call.reads.front();
  const bool is_flat = values.dim() == 0 || (call.name.starts_with("aten::arg") && call.argument("dim").isNone());
  const std::int64_t choices = std::max<std::int64_t>(is_flat ? values.numel() : values.size(dimension_of(call)), 1);
  const bool has_dimension = !is_flat && indices.dim() == values.dim();
  const Tensor rows = has_dimension ? on_host(indices).movedim(dimension_of(call), -1) : on_host(indices).unsqueeze(-1);
  const std::int64_t width = rows.size(-1);
  const std::int64_t stride = width < choices ? width : 1;
  const Tensor firsts = at::arange(rows.numel() / width, at::kLong).mul_(stride).add_(choices / 2).unsqueeze(1);
  rows.copy_(firsts.add(at::arange(width, at::kLong)).remainder_(choices).view(rows.sizes()));
}

void spread_counts(const Call& call, const Tensor& bins) {
  const std::int64_t items = call.reads.front().numel();
  on_host(bins).fill_(items / bins.numel()).narrow(0, 0, items % bins.numel()).add_(1);
}

Values rule_for(const Call& call, const Tensor& result) {
  const bool is_updated =
      std::any_of(call.reads.begin(), call.reads.end(), [&](const Tensor& read) { return read.is_same(result); });
  const bool chooses =
      is_any(call.name, {"aten::topk", "aten::sort", "aten::argmax", "aten::argmin", "aten::multinomial"}) ||
      (is_any(call.name, {"aten::max", "aten::min"}) && call.writes.size() == 2 && result.is_same(call.writes[1]));
  const bool is_index =
      result.scalar_type() == at::kLong && !is_updated && (call.writes.size() == 1 || result.is_same(call.writes[1]));
  if (chooses && is_index) {
    spread_indices(call, result);
    return guessed_by(rule::indices);
  }
  if (is_any(call.name, {"aten::bincount", "aten::histc"})) {
    spread_counts(call, result);
    return guessed_by(rule::indices);
  }
  if (result.numel() > most_guessed) return absent;
  if (is_updated && values_of(result).are_there()) return guessed_by(rule::kept);
  const bool is_check = is_any(call.name, {"aten::all", "aten::any"});
  on_host(result).fill_(call.name == "aten::all" || is_fractional(result.scalar_type()) ? 1 : 0);
  return guessed_by(is_check ? rule::check : rule::result);
}

}  // namespace

void follow_rules(const Call& call) {
  const Unobserved unobserved;
  for (const Tensor& result : call.writes) {
    if (!is_on_gpu(result) || result.numel() == 0) continue;
    Values values = absent;
    try {
      if (is_small(result)) values = rule_for(call, result);
    } catch (const c10::Error&) {  // The CPU cannot fill every type.
      values = absent;
    }
    set_values(result, values);
  }
}

std::int64_t assumed_count(const Call& call) {
  const Tensor& first = call.arguments.at(0).toTensor();
  return call.argument("dim").isInt() ? first.size(dimension_of(call)) : first.numel();
}

}  // namespace mapsim::observer
