#pragma once

// A deep image has more than 8 bits a sample, or signed ones. Its range is the values that become 0 and 255.

#include <cstdint>
#include <span>

#include "engine/io/file.h"

namespace cv {
class Mat;
}

namespace cairn {

struct PixelRange {
  enum class Kind {
    unset,      // for a new run to measure. Runs and models that have none, as those of release 0.2.0, read as `full`.
    full,       // the high byte of 16 bits; other depths are read as `each`
    each,       // every image has its own
    eight_bit,  // as `each`, where training met no deep image
    fixed,
  };

  Kind kind = Kind::unset;
  double low = 0;  // if fixed
  double high = 0;

  bool keeps_high_bytes() const { return kind == Kind::unset || kind == Kind::full; }
  bool operator==(const PixelRange&) const = default;
};

inline constexpr PixelRange kOwnRange{PixelRange::Kind::each};

// Scales linearly and clips; NaN becomes 0. An 8-bit image is returned as it is.
cv::Mat to_eight_bits(const cv::Mat& pixels, const PixelRange& range);

// One range that shows all these images, or `each` if none does. It reads a sample of them, and skips damaged ones.
PixelRange measure_range(std::span<const fs::path> images);

// One of a sample of these images that this range leaves nearly blank, and its own would not. Empty if there is none.
fs::path find_hidden_image(std::span<const fs::path> images, const PixelRange& range);

}  // namespace cairn
