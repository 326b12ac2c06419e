// Numbered free lists, last in and first out, with a bitmap that finds the next one that holds anything.
#pragma once

#include <cstdint>
#include <vector>

#include "policies/allocators/size_classes.hpp"
#include "policies/allocators/spans.hpp"

namespace mapsim {

/// Numbers are below 4096.
class SpanStacks {
 public:
  void push(std::uint32_t number, Span* span) {
    if (number >= tops_.size()) [[unlikely]] {
      tops_.resize(number + 1);
    }
    span->size_class = static_cast<std::uint16_t>(number);
    span->previous = nullptr;
    span->next = tops_[number];
    if (span->next != nullptr) span->next->previous = span;
    tops_[number] = span;
    used_.insert(number);
  }

  void erase(Span* span) {
    if (span->next != nullptr) span->next->previous = span->previous;
    if (span->previous != nullptr) {
      span->previous->next = span->next;
      return;
    }
    const std::uint32_t number = span->size_class;
    tops_[number] = static_cast<Span*>(span->next);
    if (span->next == nullptr) used_.erase(number);
  }

  /// Removes the top of the first list from `number` on that has one; or null.
  Span* pop_from(std::uint32_t number) {
    Span* const* const top = used_.first_from(number, tops_.data());
    if (top == nullptr) return nullptr;
    Span* span = *top;
    erase(span);
    return span;
  }

 private:
  std::vector<Span*> tops_;
  ClassSet used_;
};

}  // namespace mapsim
