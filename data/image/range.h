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

  // The others stand for nothing that a model file need record.
  bool is_chosen() const { return kind != Kind::unset && kind != Kind::eight_bit; }
  bool keeps_high_bytes() const { return kind == Kind::unset || kind == Kind::full; }
  // Pictures show the content even where a model sees little of it.
  PixelRange for_pictures() const { return keeps_high_bytes() ? PixelRange{Kind::each} : *this; }
  bool operator==(const PixelRange&) const = default;
};

inline constexpr PixelRange kOwnRange{PixelRange::Kind::each};

// Scales linearly and clips; NaN becomes 0. An 8-bit image is returned as it is.
cv::Mat to_eight_bits(const cv::Mat& pixels, const PixelRange& range);

// These two read a sample of the images. They skip damaged ones, and throw a StorageError for one out of reach.

// One range that shows them all, or `each` if none does.
PixelRange measure_range(std::span<const fs::path> images);

// One that this range leaves nearly blank, and its own would not. Empty if there is none.
fs::path find_hidden_image(std::span<const fs::path> images, const PixelRange& range);

}  // namespace cairn
