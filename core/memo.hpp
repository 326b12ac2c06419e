// A value that is worked out from its owner on first use, and kept for the later ones.
#pragma once

#include <memory>
#include <mutex>

namespace mapsim {

/// Any number of threads may ask at once. A copy starts empty, since the copy's owner may be changed.
class Memo {
 public:
  Memo() = default;
  Memo(const Memo& /*other*/) noexcept {}
  Memo& operator=(const Memo& other) noexcept {
    if (this != &other) value_.reset();
    return *this;
  }
  ~Memo() = default;

  /// Every call on one Memo must name the same `T`.
  template <class T, class Make>
  const T& get(const Make& make) const {
    const std::lock_guard lock{mutex_};
    if (!value_) value_ = std::make_shared<const T>(make());
    return *static_cast<const T*>(value_.get());
  }

  /// The value, or null if nobody has asked for it yet.
  template <class T>
  [[nodiscard]] const T* known() const {
    const std::lock_guard lock{mutex_};
    return static_cast<const T*>(value_.get());
  }

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const void> value_;
};

}  // namespace mapsim
