#pragma once

// The fields of one item of a COCO file.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <simdjson.h>

#include "data/dataset.h"

namespace cairn {

using Json = simdjson::dom::element;

// What COCO's annotations and results share.
struct CocoShape {
  Rect box;  // from the mask where there is no "bbox"
  Mask mask;
  int bad_polygons = 0;  // left out: under three points, or an odd count of numbers
};

// These throw an InputError that names the key or `what`, but not the file. A null counts as absent.
std::optional<Json> find_field(Json object, std::string_view key);
Json get_field(Json object, std::string_view key);
double as_number(Json value, std::string_view what);
Id get_id(Json object, std::string_view key);
std::string get_name(Json object, std::string_view key);
bool get_flag(Json object, std::string_view key);

// Reads "bbox" and "segmentation".
CocoShape get_shape(Json object);

// Each gives nothing where its fields are absent: a category's "keypoints" and "skeleton", an object's "keypoints", and
// an object's "dp_" fields.
Skeleton get_skeleton(Json category);
std::vector<Keypoint> get_keypoints(Json object);
std::shared_ptr<const DensePoseTarget> get_densepose(Json object);

}  // namespace cairn
