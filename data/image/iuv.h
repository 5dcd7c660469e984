#pragma once

#include <array>
#include <span>
#include <string>

#include "data/image/image.h"
#include "data/score/score.h"

// An IUV image covers the whole pixels of a detection's box. Its channels are the part (0 off the body), and u and v
// from 0 to 255. It is kept as DensePose's results files have it: a PNG in base 64.
namespace cairn {

// A head's outputs for one box, each [side, side, channels]: the logits of off and on the body, those of the parts, and
// each part's u and v.
using ChartOutputs = std::array<std::span<const float>, 4>;

Size iuv_size(const Rect& box);
std::string encode_iuv(const ChartOutputs& outputs, int side, const Rect& box);
// Text that is no such image of the box's size is an InputError.
Image decode_iuv(const std::string& text, const Rect& box);

// An object's points are looked up in the detection that box AP50 matches to it.
ChartScores score_charts(const Dataset& dataset, std::span<const Detection> detections, int limit);

// Refuses points that, taken together, are on another scale than DensePose's.
void check_chart_convention(const Dataset& dataset);

}  // namespace cairn
