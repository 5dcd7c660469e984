#pragma once

#include <span>
#include <string>

#include "data/detection.h"
#include "data/image.h"
#include "engine/file.h"

namespace cairn {

// Draws every one of `detections` on the image and saves it atomically, in the format of `out`'s extension.
// A small image is enlarged, so that its labels can be read.
void draw_detections(const fs::path& image, std::span<const Detection> detections, std::span<const std::string> classes,
                     const fs::path& out, const Skeleton& skeleton = {});

// The same without scores, on a BGR image.
void draw_truth(const Image& image, std::span<const Detection> objects, std::span<const std::string> classes,
                const fs::path& out, const Skeleton& skeleton);

}  // namespace cairn
