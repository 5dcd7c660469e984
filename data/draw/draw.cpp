#include "data/draw/draw.h"

#include <fmt/core.h>
#include <opencv2/imgproc.hpp>

#include "data/draw/colour.h"
#include "data/image/image.h"
#include "data/image/iuv.h"
#include "engine/graph/portable.h"

namespace cairn {
namespace {

constexpr double kLeastKeypointScore = 0.01;  // a flat heatmap gives 0.0003
constexpr int kLabelFont = cv::FONT_HERSHEY_SIMPLEX;

// Steps of the golden ratio keep the hues of any number of classes apart.
cv::Scalar class_colour(int label) {
  const auto [blue, green, red] = from_hsv(0.55 + 0.618034 * label, 0.68, 1);
  return {blue, green, red};
}

class Picture {
 public:
  explicit Picture(const Image& image)
      : zoom_(static_cast<int>(ceil_div(kLeastPictureSide, std::max(image.size.width, image.size.height)))) {
    const cv::Mat original(image.size.height, image.size.width, CV_8UC3, image.pixels.get());
    cv::resize(original, pixels_, {}, zoom_, zoom_, cv::INTER_CUBIC);
    unit_ = std::max(1.0, std::sqrt(static_cast<double>(pixels_.total())) / 700);
  }

  // Tints the mask and outlines it, working only inside its box.
  void draw_mask(const Rle& mask, const cv::Scalar& colour) {
    const cv::Rect box = to_pixels(bounding_box(mask));
    if (box.empty()) return;
    cv::Mat inside = cv::Mat::zeros(box.size(), CV_8U);
    for_each_stretch(mask,
                     [&](double x, double y0, double y1) { inside(to_pixels({x, y0, x + 1, y1}) - box.tl()) = 255; });
    if (zoom_ > 1) {  // rounds off the enlarged pixels
      cv::GaussianBlur(inside, inside, {}, 0.6 * zoom_);
      inside = inside > 127;
    }
    cv::Mat area = pixels_(box);
    cv::Mat tinted;
    cv::addWeighted(area, 0.6, cv::Mat(box.size(), CV_8UC3, colour), 0.4, 0, tinted);
    tinted.copyTo(area, inside);
    std::vector<std::vector<cv::Point>> contours;
    cv::findContours(inside, contours, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE, box.tl());
    cv::polylines(pixels_, contours, true, cv::Scalar::all(255), scaled(1), cv::LINE_AA);
  }

  // A hue for each part, with a chequer of its u and v.
  void draw_iuv(const Image& iuv, const Rect& box) {
    const cv::Rect area = to_pixels(box);
    if (area.empty()) return;
    cv::Mat_<cv::Vec3b> shown;
    cv::resize(cv::Mat(iuv.size.height, iuv.size.width, CV_8UC3, iuv.pixels.get()), shown, area.size(), 0, 0,
               cv::INTER_NEAREST);
    cv::Mat_<cv::Vec3b> below = pixels_(area);
    for (int y = 0; y < area.height; ++y) {
      for (int x = 0; x < area.width; ++x) {
        const auto [part, u, v] = shown(y, x).val;
        if (part == 0) continue;
        const cv::Scalar colour = class_colour(part) * ((u / 64 + v / 64) % 2 == 0 ? 0.8 : 0.45);
        below(y, x) = cv::Vec3d(below(y, x)) * 0.2 + cv::Vec3d(colour.val);
      }
    }
  }

  // Leaves out the keypoints that the model is unsure of.
  void draw_skeleton(std::span<const Keypoint> keypoints, const Skeleton& skeleton) {
    const auto is_shown = [&](std::size_t k) {
      return k < keypoints.size() && keypoints[k].score >= kLeastKeypointScore;
    };
    const auto place = [&](std::size_t k) {
      return cv::Point(cvFloor((keypoints[k].x + 0.5) * zoom_), cvFloor((keypoints[k].y + 0.5) * zoom_));
    };
    int limb = 0;
    for (const auto& [from, to] : skeleton.limbs.value_or(Skeleton::Pairs())) {
      const cv::Scalar colour = class_colour(++limb);
      if (!is_shown(skeleton.find(from)) || !is_shown(skeleton.find(to))) continue;
      cv::line(pixels_, place(skeleton.find(from)), place(skeleton.find(to)), colour, scaled(2), cv::LINE_AA);
    }
    for (std::size_t k = 0; k < keypoints.size(); ++k) {
      if (!is_shown(k)) continue;
      cv::circle(pixels_, place(k), scaled(4), cv::Scalar::all(16), cv::FILLED, cv::LINE_AA);
      cv::circle(pixels_, place(k), scaled(2), cv::Scalar::all(255), cv::FILLED, cv::LINE_AA);
    }
  }

  void draw_box(const Rect& box, const cv::Scalar& colour) {
    cv::rectangle(pixels_, to_pixels(box), colour, scaled(2), cv::LINE_AA);
  }

  // On the box's top edge, and inside the picture.
  void draw_label(const Rect& box, const std::string& text, const cv::Scalar& colour) {
    const double font_scale = 0.45 * unit_;
    const int margin = scaled(3);
    int descent = 0;
    const cv::Size size = cv::getTextSize(text, kLabelFont, font_scale, scaled(1), &descent);
    const cv::Size plate(size.width + 2 * margin, size.height + descent + margin);
    const cv::Point corner = to_pixels(box).tl();
    const cv::Point at(std::max(0, std::min(corner.x - scaled(1), pixels_.cols - plate.width)),
                       std::max(0, corner.y - plate.height));
    cv::rectangle(pixels_, cv::Rect(at, plate), colour, cv::FILLED);
    cv::putText(pixels_, text, at + cv::Point(margin, margin + size.height), kLabelFont, font_scale,
                cv::Scalar::all(16), scaled(1), cv::LINE_AA);
  }

  Image image() const { return {{pixels_.cols, pixels_.rows}, {std::make_shared<cv::Mat>(pixels_), pixels_.data}}; }

 private:
  int scaled(double length) const { return cvRound(length * unit_); }

  cv::Rect to_pixels(const Rect& box) const {
    const auto corner = [&](double x, double y) {
      return cv::Point(cvRound(std::clamp<double>(x * zoom_, 0, pixels_.cols)),
                       cvRound(std::clamp<double>(y * zoom_, 0, pixels_.rows)));
    };
    return {corner(box.x0, box.y0), corner(box.x1, box.y1)};
  }

  int zoom_;
  double unit_;  // pixels in a thin line
  cv::Mat pixels_;
};

template <class Caption>
Image draw_all(const Image& image, std::span<const Detection> detections, const Caption& caption,
               const Skeleton& skeleton) {
  Picture picture(image);
  // The surest come last, and labels after all else, so that they lie on top.
  std::vector<const Detection*> order;
  for (const Detection& detection : detections) order.push_back(&detection);
  std::ranges::stable_sort(order, {}, &Detection::score);
  for (const Detection* one : order) {
    if (one->mask) picture.draw_mask(*one->mask, class_colour(one->label));
    if (!one->iuv.empty()) picture.draw_iuv(decode_iuv(one->iuv, one->box), one->box);
  }
  for (const Detection* one : order) picture.draw_skeleton(one->keypoints, skeleton);
  for (const Detection* one : order) picture.draw_box(one->box, class_colour(one->label));
  for (const Detection* one : order) picture.draw_label(one->box, caption(*one), class_colour(one->label));
  return picture.image();
}

}  // namespace

Image draw_detections(const Image& image, std::span<const Detection> detections, std::span<const std::string> classes,
                      const Skeleton& skeleton) {
  const auto caption = [&](const Detection& one) {
    return fmt::format("{} {:.0f}%", classes[one.label], 100 * one.score);
  };
  return draw_all(image, detections, caption, skeleton);
}

Image draw_truth(const Image& image, std::span<const Detection> objects, std::span<const std::string> classes,
                 const Skeleton& skeleton) {
  const auto caption = [&](const Detection& one) { return classes[one.label]; };
  return draw_all(image, objects, caption, skeleton);
}

}  // namespace cairn
