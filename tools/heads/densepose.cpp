#include "models/heads/densepose.h"

#include <cmath>
#include <utility>

#include <opencv2/imgproc.hpp>

#include "data/image/iuv.h"
#include "engine/io/error.h"
#include "tools/heads/head.h"

namespace cairn {
namespace {

static_assert(DensePoseTarget::kSide == DensePoseTruth::kSide && DensePoseTarget::kLabels == DensePoseTruth::kLabels);

// Where the centre of a pixel falls among the cells of a map that is stretched over `pixels`.
struct CellPair {
  CellPair(int pixel, int pixels, int cells) {
    const double at = std::max((pixel + 0.5) * cells / pixels - 0.5, 0.0);
    low = static_cast<int>(at);
    high = std::min(low + 1, cells - 1);
    fraction = static_cast<float>(at - low);
  }

  int low;
  int high;
  float fraction;
};

float blend_cells(const cv::Mat& map, const CellPair& row, const CellPair& column, int channel) {
  const auto along = [&](int y) {
    const float left = map.ptr<float>(y, column.low)[channel];
    return left + (map.ptr<float>(y, column.high)[channel] - left) * column.fraction;
  };
  const float top = along(row.low);
  return top + (along(row.high) - top) * row.fraction;
}

int best_channel(const cv::Mat& map, const CellPair& row, const CellPair& column) {
  std::array<float, DensePoseTarget::kLabels> logits{};
  for (int channel = 0; channel < map.channels(); ++channel) logits[channel] = blend_cells(map, row, column, channel);
  return static_cast<int>(std::max_element(logits.begin(), logits.begin() + map.channels()) - logits.begin());
}

// The outputs are one detection's DensePoseMaps.
std::string iuv_of(const std::vector<std::span<const float>>& outputs, const Rect& box) {
  constexpr int kSide = DensePoseMaps::kSide;
  std::array<cv::Mat, 4> maps;
  for (std::size_t i = 0; i < maps.size(); ++i) {
    const int channels = static_cast<int>(outputs[i].size()) / (kSide * kSide);
    const cv::Mat coarse(kSide, kSide, CV_32FC(channels), const_cast<float*>(outputs[i].data()));
    cv::resize(coarse, maps[i], {2 * kSide, 2 * kSide});  // the model's last layer
  }
  const auto& [body, parts, u, v] = maps;
  const auto [width, height] = iuv_size(box);
  cv::Mat_<cv::Vec3b> iuv(height, width, cv::Vec3b());
  for (int y = 0; y < height; ++y) {
    const CellPair row(y, height, 2 * kSide);
    for (int x = 0; x < width; ++x) {
      const CellPair column(x, width, 2 * kSide);
      const int part = best_channel(body, row, column) == 0 ? 0 : best_channel(parts, row, column);
      const auto byte = [&](const cv::Mat& map) {
        return static_cast<std::uint8_t>(std::clamp(255 * blend_cells(map, row, column, part), 0.F, 255.F));
      };
      if (part > 0) iuv(y, x) = {static_cast<std::uint8_t>(part), byte(u), byte(v)};
    }
  }
  return encode_iuv(Image::view({width, height}, iuv.data));
}

// An object's points are looked up in the detection that box AP50 matches to it. Gives the share of them with the right
// part, among which those of a missed object count as wrong, and the mean distance in (u, v) where the part is right.
std::vector<Figure> score_points(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  double points = 0;
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      if (!object.densepose || object.crowd) continue;
      for (const DensePoseTarget::Sample& sample : object.densepose->samples) points += sample.part > 0;
    }
  }

  double right = 0;
  double distance = 0;
  for (const std::vector<Match>& matches : match_boxes(dataset, detections, limit)) {
    for (const auto& [found, object] : matches) {
      if (!object || !object->densepose || found->iuv.empty()) continue;
      const Image iuv = decode_iuv(found->iuv, found->box);
      for (const DensePoseTarget::Sample& sample : object->densepose->samples) {
        // The official evaluator takes 255 for the far edge, although training takes 256.
        const double x = std::trunc(object->box.x0 + sample.x * object->box.width() / 255 - found->box.x0);
        const double y = std::trunc(object->box.y0 + sample.y * object->box.height() / 255 - found->box.y0);
        if (sample.part == 0 || x < 0 || y < 0 || x >= iuv.size.width || y >= iuv.size.height) continue;
        const std::uint8_t* pixel = iuv.pixels.get() + 3 * static_cast<std::size_t>(y * iuv.size.width + x);
        if (std::cmp_not_equal(pixel[0], sample.part)) continue;
        ++right;
        distance += std::hypot(pixel[1] / 255.0 - sample.u, pixel[2] / 255.0 - sample.v);
      }
    }
  }
  return {points > 0 ? Figure(right / points) : std::nullopt, right > 0 ? Figure(distance / right) : std::nullopt};
}

// Refuses points that, taken together, are on another scale than DensePose's.
void check_point_convention(const Dataset& dataset) {
  Index total = 0;
  Index misplaced = 0;
  Index misscaled = 0;
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      if (!object.densepose) continue;
      for (const auto& [x, y, u, v, part] : object.densepose->samples) {
        ++total;
        misplaced += std::max(x, y) <= 1 || std::max(x, y) > DensePoseTarget::kSide;
        misscaled += std::max(u, v) > 1;
      }
    }
  }
  if (2 * misplaced > total)
    reject("dp_x and dp_y should go from 0 to 255 across the box, and {} of {} points seem not to", misplaced, total);
  if (2 * misscaled > total)
    reject("dp_U and dp_V should go from 0 to 1, and {} of {} points are past that", misscaled, total);
}

}  // namespace

class DensePoseHead : public Head {  // NOLINT(*-internal-linkage): the table names it
 public:
  DensePoseHead()
      : Head({.name = "densepose",
              .noun = "DensePose",
              .prefixes = {"roi_heads.densepose_", "roi_heads.decoder."},
              .metrics = {"part_accuracy"},
              .coco_field = "dp_x"},
             {.convs = 8, .channels = 512}) {}

  void fit(const Dataset& train, const InputOptions& input) override {
    if (!train.has_densepose) reject_missing(train, "dp_ points");
    check_point_convention(train);
    if (input.flips()) reject("{}; set input.flip and input.vertical_flip to 0", kNoFlip);
    if (input.augment.turn > 0 || input.augment.scale[1] > 1) {
      reject(
          "DensePose's annotations are not turned or cropped; set input.turn to 0, and input.scale_jitter to at most "
          "1");
    }
  }

  void request_labels(LoaderOptions& options) const override { options.densepose = true; }

  std::vector<Loss> losses(const HeadInputs& in, const BatchLimits& limits) const override {
    constexpr Index kSide = DensePoseTruth::kSide;
    const Index objects = in.truth.labels.size();
    Graph& graph = in.scope.graph();
    return densepose_losses(in, size,
                            {graph.input("densepose.points", DType::f32, {objects, limits.densepose_points, 4}),
                             graph.input("densepose.parts", DType::i32, {objects, limits.densepose_points}),
                             graph.input("densepose.bodies", DType::i32, {objects, kSide, kSide / 32})});
  }

  void write_inputs(Program& program, const Batch& batch) const override {
    program.write("densepose.points", batch.densepose_points);
    program.write("densepose.parts", batch.densepose_parts);
    program.write("densepose.bodies", batch.densepose_bodies);
  }

  std::vector<Tensor> outputs(const HeadInputs& in) const override {
    const auto [body, parts, u, v] = densepose_maps(in, size);
    return {body, parts, u, v};
  }

  void decode(const HeadOutputs& outputs, Detection& found) const override {
    found.iuv = iuv_of(outputs.rows, found.box);
  }

  bool is_in(const Detection& detection) const override { return !detection.iuv.empty(); }

  std::optional<ScoreSet> score(const Dataset& truth, std::span<const Detection> found, int limit) const override {
    if (!truth.has_densepose) return {};
    return ScoreSet{facts.name, {"part_accuracy", "uv_error"}, score_points(truth, found, limit)};
  }

  std::optional<Advice> advise(const Dataset& train, const Dataset& /*val*/) const override {
    check_point_convention(train);
    return train.has_densepose ? std::optional(Advice{{4, 64}, kNoFlip, true}) : std::nullopt;
  }

 private:
  static constexpr std::string_view kNoFlip = "DensePose's u and v cannot be mirrored";
};

template <>
Polymorphic<Head> make_head<DensePoseHead>() {
  return DensePoseHead();
}

}  // namespace cairn
