#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/detection.h"
#include "tools/cli/outputs.h"
#include "tools/config/config.h"

namespace cairn {

inline constexpr Signature kPredicted{"\nDrawn by cairn predict\n"};

// Each picture has its image's file name. Later images of the same name get "-2", "-3" and so on.
std::vector<std::string> picture_names(std::span<const fs::path> images);

// The bytes of predict's picture, without the signature. The image's pixels are BGR.
std::string picture_of(const fs::path& image, const Image& pixels, std::span<const Detection> detections,
                       const Config& config);

// Says so if the model would see next to nothing of one of these, as far as a sample shows.
void warn_of_hidden_images(std::span<const fs::path> images, const Config& config);

// The pictures that release 0.2.0, which signed none, left beside `results`. Nothing else tells one from a photograph,
// so each is drawn again from its image and those detections, and must come out the same to the byte. `images` stand in
// for those of their names that have moved.
std::vector<fs::path> find_old_pictures(const fs::path& results, std::span<const fs::path> images,
                                        const Config& config);

}  // namespace cairn
