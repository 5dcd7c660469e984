#include "data/loader/augment.h"

#include <Eigen/Core>
#include <opencv2/core.hpp>

#include "engine/graph/random.h"

namespace cairn {
namespace {

// Each choice has its own word of the sequence, so switching one on leaves the others as they were.
namespace choice {
enum : std::uint64_t { side, mirror, upend, clockwise, scale, left, top, brightness, contrast, saturation };
}

Eigen::Array2d extent_of(Size size) { return {size.width, size.height}; }

// Step by step: one affine map would round otherwise than Detectron2 does.
Eigen::Array2d map_point(const Augmentation& a, Eigen::Array2d point) {
  point = point * (extent_of(a.resized) / extent_of(a.original)) - Eigen::Array2d(a.crop.x, a.crop.y);
  point = Eigen::Array2<bool>(a.mirror, a.upend).select(extent_of(a.crop.size) - point, point);
  if (a.transpose) point.reverseInPlace();
  return point;
}

Rect map_corners(const Augmentation& a, const Rect& box) {
  const Eigen::Array2d low = map_point(a, {a.mirror ? box.x1 : box.x0, a.upend ? box.y1 : box.y0});
  const Eigen::Array2d high = map_point(a, {a.mirror ? box.x0 : box.x1, a.upend ? box.y0 : box.y1});
  return {low.x(), low.y(), high.x(), high.y()};
}

// Saturation scales a pixel's distance from its own grey, and contrast from the image's. With brightness they make one
// affine map.
void jitter_colour(cv::Mat& pixels, const Augmentation::Colour& colour, ChannelOrder order) {
  const cv::Scalar luma =
      order == ChannelOrder::rgb ? cv::Scalar(0.299, 0.587, 0.114) : cv::Scalar(0.114, 0.587, 0.299);
  const double grey = cv::mean(pixels).dot(luma);
  cv::Matx34d map;
  for (int to = 0; to < 3; ++to) {
    for (int from = 0; from < 3; ++from) {
      map(to, from) = colour.contrast * std::lerp(luma[from], to == from ? 1.0 : 0.0, colour.saturation);
    }
    map(to, 3) = (1 - colour.contrast) * grey;
  }
  cv::transform(pixels, pixels, map * colour.brightness);
}

}  // namespace

Augmentation Augmentation::draw(Size size, const InputOptions& input, std::uint32_t seed, std::uint32_t step,
                                std::uint32_t place) {
  const Random random{seed, random_purpose("augment"), step, place};
  const auto between = [&](double low, double high, std::uint64_t which) {
    return std::lerp(low, high, double{random.uniform(which)});
  };
  const AugmentOptions& options = input.augment;
  const int short_side = input.short_side[random.below(input.short_side.size(), choice::side)];
  const Size plain = resized_size(size, short_side, input.max_side);

  const double scale = between(options.scale[0], options.scale[1], choice::scale);
  const auto scaled = [&](int side) { return std::max(1, static_cast<int>(std::lround(side * scale))); };
  const Size resized{scaled(plain.width), scaled(plain.height)};
  const Size kept{std::min(resized.width, plain.width), std::min(resized.height, plain.height)};
  Augmentation result{.original = size,
                      .resized = resized,
                      .crop = {static_cast<int>(random.below(resized.width - kept.width + 1, choice::left)),
                               static_cast<int>(random.below(resized.height - kept.height + 1, choice::top)), kept},
                      .mirror = random.uniform(choice::mirror) < input.flip,
                      .upend = random.uniform(choice::upend) < options.vertical_flip,
                      .transpose = Random{seed, random_purpose("turn"), step}.uniform(0) < options.turn};
  result.canvas = result.transpose ? transposed(plain) : plain;
  // A quarter turn is a flip and then a transposition.
  if (result.transpose) (random.uniform(choice::clockwise) < 0.5F ? result.upend : result.mirror) ^= true;
  if (options.colour > 0) {
    const auto factor = [&](std::uint64_t which) { return between(1 - options.colour, 1 + options.colour, which); };
    result.colour = {factor(choice::brightness), factor(choice::contrast), factor(choice::saturation)};
  }
  return result;
}

Point Augmentation::map(Point point) const {
  const Eigen::Array2f mapped = map_point(*this, {point.x, point.y}).cast<float>();
  return {mapped.x(), mapped.y()};
}

Rect Augmentation::map(const Rect& box) const { return clip(map_corners(*this, box), size()); }

bool Augmentation::cuts(const Rect& box) const {
  const Rect shown = map_corners(*this, clip(box, original));
  return crop.size != resized && shown != clip(shown, size());
}

void Augmentation::apply(const Image& image, ChannelOrder order, std::uint8_t* out, int out_width) const {
  cv::Mat result(size().height, size().width, CV_8UC3, out, std::size_t{3} * out_width);
  cv::Mat cropped = transpose ? cv::Mat(crop.size.height, crop.size.width, CV_8UC3) : result;
  resize_window(image, resized, crop, mirror, cropped.data, transpose ? crop.size.width : out_width);
  if (upend) cv::flip(cropped, cropped, 0);
  if (transpose) cv::transpose(cropped, result);
  if (colour) jitter_colour(result, *colour, order);
}

}  // namespace cairn
