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

// JsonFile stands these in for what simdjson refuses. They are Unicode's noncharacters, which are meant for such use.
inline constexpr std::string_view kLongNumber = "\uFDD0";  // starts the digits of a number past 64 bits
inline constexpr std::string_view kUnreadable = "\uFDD1";  // is a string that is not UTF-8, or is badly escaped

// These throw an InputError that names the key or `what`, but not the file. A null counts as absent, and a list of one
// number or id as that.
std::optional<Json> find_field(Json object, std::string_view key);
Json get_field(Json object, std::string_view key);
double as_number(Json value, std::string_view what);
Id get_id(Json object, std::string_view key);
std::string get_name(Json object, std::string_view key);
bool get_flag(Json object, std::string_view key);

// Nothing for anything but a number.
std::optional<double> find_number(Json object, std::string_view key);

// Whether an annotation has a flag that asks to be left out of scores. pycocotools heeds only "iscrowd".
bool is_marked_ignored(Json annotation);

// An image's "file_name", or else its path or URL under another key. Empty if it has none.
fs::path get_file_name(Json image);

// "segmentation". Polygons with under three points, or an odd count of numbers, are left out and counted.
// `is_literal` takes only the forms that COCO defines.
Mask get_mask(Json object, int& bad_polygons, bool is_literal);
// An RLE must have the size of its image, where that is known.
void require_size(const Mask& mask, Size image);

// "bbox" as COCO defines it, or without one, the box around the mask.
Rect get_plain_box(Json object, const Mask& mask);
// Sets the box of an object that has its mask, from whatever a labelling tool wrote. False if it has only placeholders.
bool read_box(Json annotation, Object& object);

// Each gives nothing where its fields are absent: a category's "keypoints" and "skeleton", an object's "keypoints", and
// an object's "dp_" fields.
Skeleton get_skeleton(Json category);
std::vector<Keypoint> get_keypoints(Json object, bool is_literal);
std::shared_ptr<const DensePoseTarget> get_densepose(Json object);

}  // namespace cairn
