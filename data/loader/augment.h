#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "data/image/resize.h"
#include "data/loader/batch.h"

namespace cairn {

// What is done to one training image, in the order of the fields.
struct Augmentation {
  // Every image of a step is transposed or none is, so that wide and tall images still do not share a batch.
  static Augmentation draw(Size size, const InputOptions& input, std::uint32_t seed, std::uint32_t step,
                           std::uint32_t place);

  Size size() const { return transpose ? transposed(crop.size) : crop.size; }
  Point map(Point point) const;
  // Clipped to the result, so it may be empty.
  Rect map(const Rect& box) const;
  // Whether the crop leaves out any of the box that the image shows.
  bool cuts(const Rect& box) const;
  // Writes the top left corner of `out`, whose rows hold `out_width` pixels.
  void apply(const Image& image, ChannelOrder order, std::uint8_t* out, int out_width) const;

  struct Colour {
    double brightness;
    double contrast;
    double saturation;
  };

  Size original;
  Size resized;
  Window crop;
  bool mirror = false;
  bool upend = false;
  bool transpose = false;
  std::optional<Colour> colour;
  Size canvas;  // holds the result. Scale jitter does not change it, so it adds no shape to plan for.
};

}  // namespace cairn
