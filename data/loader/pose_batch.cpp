#include "data/loader/pose_batch.h"

namespace cairn {

void place_keypoints(const Object& object, const Augmentation& augmentation, std::span<const int> twins,
                     std::size_t place, Batch& batch) {
  if (!object.has_keypoints()) return;
  const bool reflected = (augmentation.mirror != augmentation.upend) != augmentation.transpose;
  const Size size = augmentation.size();
  for (std::size_t k = 0; k < twins.size(); ++k) {
    const Keypoint& keypoint = object.keypoints.at(reflected ? twins[k] : k);
    const auto [x, y] =
        augmentation.map(Point{static_cast<float>(keypoint.x + 0.5), static_cast<float>(keypoint.y + 0.5)});
    if (!keypoint.is_labelled() || x < 0 || y < 0 || x > 1.0 * size.width || y > 1.0 * size.height) continue;
    std::ranges::copy(std::array{x, y, 1.F}, &batch.keypoints[3 * (place * twins.size() + k)]);
  }
}

void place_densepose(const DensePoseTarget& densepose, std::size_t capacity, std::size_t place, Batch& batch) {
  constexpr int kSide = DensePoseTarget::kSide;
  std::size_t at = place * capacity;
  for (const auto& [x, y, u, v, part] : densepose.samples) {
    std::ranges::copy(std::array{x / kSide, y / kSide, u, v}, &batch.densepose_points[4 * at]);
    batch.densepose_parts[at++] = part;
  }
  for (const Rle& mask : densepose.masks) {
    for_each_stretch(mask, [&](int x, int y0, int y1) {
      for (int y = y0; y < y1; ++y) batch.densepose_bodies[((place * kSide + y) * kSide + x) / 32] |= 1 << x % 32;
    });
  }
}

}  // namespace cairn
