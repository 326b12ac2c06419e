// What a buffer is for.
#pragma once

#include <array>
#include <cstdint>

namespace mapsim {

/// These numbers are stored in files.
enum class Purpose : std::uint8_t {
  unknown = 0,  ///< The framework did not say. An analysis then goes by the buffer's stack.
  parameters = 1,
  gradients = 2,
  optimiser_state = 3,
  activations = 4,            ///< Saved for the backward pass.
  optimiser_temporaries = 5,  ///< Made and freed within an optimiser's step.
  temporaries = 6,            ///< Any other that a step makes and frees.
  other = 7,
};

inline constexpr std::array all_purposes{Purpose::parameters,
                                         Purpose::gradients,
                                         Purpose::optimiser_state,
                                         Purpose::activations,
                                         Purpose::optimiser_temporaries,
                                         Purpose::temporaries,
                                         Purpose::other};
inline constexpr std::size_t purpose_count = all_purposes.size() + 1;

}  // namespace mapsim
