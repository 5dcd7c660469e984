#pragma once

#include <span>
#include <string>

#include "data/detection.h"
#include "data/image/image.h"

namespace cairn {

// A smaller image is enlarged until its longer side has this many pixels, so that its labels can be read.
inline constexpr int kLeastPictureSide = 480;

// A copy of a BGR image, with every one of `detections` drawn on it.
Image draw_detections(const Image& image, std::span<const Detection> detections, std::span<const std::string> classes,
                      const Skeleton& skeleton = {});

// The same without scores.
Image draw_truth(const Image& image, std::span<const Detection> objects, std::span<const std::string> classes,
                 const Skeleton& skeleton);

}  // namespace cairn
