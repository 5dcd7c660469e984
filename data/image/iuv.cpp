#include "data/image/iuv.h"

#include <utility>

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <yaml-cpp/binary.h>

#include "data/limits.h"
#include "engine/graph/portable.h"

namespace cairn {
namespace {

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
  std::array<float, Chart::kLabels> logits{};
  for (int channel = 0; channel < map.channels(); ++channel) logits[channel] = blend_cells(map, row, column, channel);
  return static_cast<int>(std::max_element(logits.begin(), logits.begin() + map.channels()) - logits.begin());
}

}  // namespace

Size iuv_size(const Rect& box) {
  const auto [x, y, width, height] = to_xywh(box);
  return {std::max(static_cast<int>(width), 1), std::max(static_cast<int>(height), 1)};
}

std::string encode_iuv(const ChartOutputs& outputs, int side, const Rect& box) {
  std::array<cv::Mat, 4> maps;
  for (std::size_t i = 0; i < maps.size(); ++i) {
    const int channels = static_cast<int>(outputs[i].size()) / (side * side);
    const cv::Mat coarse(side, side, CV_32FC(channels), const_cast<float*>(outputs[i].data()));
    cv::resize(coarse, maps[i], {2 * side, 2 * side});  // the model's last layer
  }
  const auto& [body, parts, u, v] = maps;
  const auto [width, height] = iuv_size(box);
  cv::Mat_<cv::Vec3b> vui(height, width, cv::Vec3b());  // OpenCV saves the channels in reverse
  for (int y = 0; y < height; ++y) {
    const CellPair row(y, height, 2 * side);
    for (int x = 0; x < width; ++x) {
      const CellPair column(x, width, 2 * side);
      const int part = best_channel(body, row, column) == 0 ? 0 : best_channel(parts, row, column);
      const auto byte = [&](const cv::Mat& map) {
        return static_cast<std::uint8_t>(std::clamp(255 * blend_cells(map, row, column, part), 0.F, 255.F));
      };
      if (part > 0) vui(y, x) = {byte(v), byte(u), static_cast<std::uint8_t>(part)};
    }
  }
  std::vector<std::uint8_t> png;
  cv::imencode(".png", vui, png);
  return YAML::EncodeBase64(png.data(), png.size());
}

Image decode_iuv(const std::string& text, const Rect& box) {
  const std::vector<std::uint8_t> png = YAML::DecodeBase64(text);
  const auto pixels = std::make_shared<cv::Mat>();
  const Size size = iuv_size(box);
  // The header is looked at first, so that a small box cannot ask for a vast image.
  const auto stated = [&](int at) { return png[at] << 24 | png[at + 1] << 16 | png[at + 2] << 8 | png[at + 3]; };
  if (png.size() > 24 && png[1] == 'P' && Size{stated(16), stated(20)} == size) {
    checked_size(size.width, size.height);
    *pixels = cv::imdecode(png, cv::IMREAD_COLOR);
  }
  if (Size{pixels->cols, pixels->rows} != size) {
    reject("\"uv_data\" should be a PNG of {}x{} pixels, as the box is, in base 64", size.width, size.height);
  }
  cv::cvtColor(*pixels, *pixels, cv::COLOR_BGR2RGB);
  return {size, {pixels, pixels->data}};
}

ChartScores score_charts(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  double points = 0;
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      if (!object.chart || object.crowd) continue;
      for (const Chart::Sample& sample : object.chart->samples) points += sample.part > 0;
    }
  }

  double right = 0;
  double distance = 0;
  for (const std::vector<Match>& matches : match_boxes(dataset, detections, limit)) {
    for (const auto& [found, object] : matches) {
      if (!object || !object->chart || found->iuv.empty()) continue;
      const Image iuv = decode_iuv(found->iuv, found->box);
      for (const Chart::Sample& sample : object->chart->samples) {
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

void check_chart_convention(const Dataset& dataset) {
  Index total = 0;
  Index misplaced = 0;
  Index misscaled = 0;
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      if (!object.chart) continue;
      for (const auto& [x, y, u, v, part] : object.chart->samples) {
        ++total;
        misplaced += std::max(x, y) <= 1 || std::max(x, y) > Chart::kSide;
        misscaled += std::max(u, v) > 1;
      }
    }
  }
  if (2 * misplaced > total)
    reject("dp_x and dp_y should go from 0 to 255 across the box, and {} of {} points seem not to", misplaced, total);
  if (2 * misscaled > total)
    reject("dp_U and dp_V should go from 0 to 1, and {} of {} points are past that", misscaled, total);
}

}  // namespace cairn
