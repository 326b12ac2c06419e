// The two ways in which mapsim fails. A simulated out-of-memory is neither: it is a result.
#pragma once

#include <stdexcept>

namespace mapsim {

/// Something that the user can mend: a file, a flag, a SPEC. The message gives the place, the cause and what to do.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A policy broke a rule of the driver or of its own interface.
class ContractError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace mapsim
