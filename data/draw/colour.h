#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace cairn {

using Colour = std::array<double, 3>;  // blue, green and red, from 0 to 255

// The hue is in turns and not negative. Saturation and value are from 0 to 1.
inline Colour from_hsv(double hue, double saturation, double value) {
  const auto channel = [&](double phase) {
    const double sixths = std::fmod(phase + 6 * hue, 6);
    return 255 * value * (1 - saturation * std::clamp(std::min(sixths, 4 - sixths), 0.0, 1.0));
  };
  return {channel(1), channel(3), channel(5)};
}

}  // namespace cairn
