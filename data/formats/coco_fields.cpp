#include "data/formats/coco_fields.h"

#include <numeric>

#include "data/formats/source.h"
#include "data/limits.h"
#include "data/text.h"

namespace cairn {
namespace {

simdjson::dom::array as_list(Json value, std::string_view what) {
  simdjson::dom::array list;
  if (value.get(list)) reject("{} should be a list", what);
  return list;
}

Json unwrapped(Json value) {
  simdjson::dom::array list;
  return value.get(list) == simdjson::SUCCESS && list.size() == 1 ? *list.begin() : value;
}

std::string_view digits_of(Json text) {
  const std::string_view digits = text.get_string().value();
  return digits.substr(digits.starts_with(kLongNumber) ? kLongNumber.size() : 0);
}

// Null, "", "NaN", false, [] or {}.
bool is_blank(Json value) {
  if (value.is_string()) return is_placeholder(value.get_string().value());
  if (value.is_array()) return value.get_array().value().size() == 0;
  if (value.is_object()) return value.get_object().value().size() == 0;
  return !value.is_number();
}

double as_coordinate(Json value) {
  double number = 0;
  return checked_coordinate(value.get(number) == simdjson::SUCCESS ? number : as_number(value, "a coordinate"));
}

// Empty where the key is absent.
std::vector<Json> get_items(Json object, std::string_view key, std::size_t limit) {
  std::vector<Json> items;
  if (const std::optional<Json> list = find_field(object, key)) {
    for (const Json item : as_list(*list, key)) {
      if (items.size() == limit) reject("\"{}\" has more than the limit of {} items", key, limit);
      items.push_back(item);
    }
  }
  return items;
}

Rle as_rle(Json value) {
  const simdjson::dom::array sides = as_list(get_field(value, "size"), "the RLE's size");
  if (sides.size() != 2) reject("the RLE's size should be [height, width]");
  const auto side = [&](int i) { return as_number(sides.at(i).value(), "the RLE's size"); };
  Rle mask{checked_size(side(1), side(0)), {}};

  const Json counts = get_field(value, "counts");
  if (counts.is_string()) {
    mask.counts = decode_counts(counts.get_string().value());
  } else {
    for (const Json count : as_list(counts, "the RLE's counts")) {
      const double run = as_number(count, "a count");
      if (run < 0 || run > kMaxImagePixels) reject("the RLE holds a run of {} pixels", run);
      mask.counts.push_back(static_cast<std::uint32_t>(run));
    }
  }
  mask.counts.shrink_to_fit();
  const std::int64_t sum = std::accumulate(mask.counts.begin(), mask.counts.end(), std::int64_t{0});
  if (sum != std::int64_t{mask.size.width} * mask.size.height) {
    reject("the RLE's runs add up to {} pixels, but its size is {}x{}", sum, mask.size.width, mask.size.height);
  }
  return mask;
}

// [[x, y], [x, y], [x, y]] and the same with {"x": x, "y": y}, where COCO has one flat list.
bool is_list_of_points(simdjson::dom::array list) {
  if (list.size() < 3) return false;
  const Json first = *list.begin();
  const auto is_pair = [](Json item) { return item.is_array() && item.get_array().value().size() == 2; };
  if (first.is_object() || !is_pair(first)) return first.is_object();
  for (const Json item : list) {
    if (!is_pair(item)) return false;
  }
  return true;
}

Mask as_polygons(simdjson::dom::array list, int& bad_polygons, bool is_literal) {
  std::vector<Polygon> polygons;
  std::size_t points = 0;
  const auto coordinate = [](Json value) { return polygon_coordinate(as_coordinate(value)); };
  const auto add = [&](simdjson::dom::array numbers) {
    const bool has_points = !is_literal && is_list_of_points(numbers);
    const std::size_t count = numbers.size() * (has_points ? 2 : 1);
    if ((points += count / 2) > kMaxPointsInObject) {
      reject_past_limit("its polygons have more than the limit of {} points", kMaxPointsInObject);
    }
    if (count < 6 || count % 2 != 0) {
      bad_polygons += count > 0;
      return;
    }
    auto next = numbers.begin();
    for (Point& point : polygons.emplace_back(count / 2)) {
      const Json item = *next++;
      if (!has_points) {
        point = {coordinate(item), coordinate(*next++)};
      } else if (item.is_object()) {
        point = {coordinate(get_field(item, "x")), coordinate(get_field(item, "y"))};
      } else if (as_list(item, "a point").size() == 2) {
        point = {coordinate(item.at(0).value()), coordinate(item.at(1).value())};
      } else {
        reject("a point should be [x, y]");
      }
    }
  };
  if (list.size() > 0 && (!(*list.begin()).is_array() || (!is_literal && is_list_of_points(list)))) {
    add(list);  // one polygon without the list around it
  } else {
    for (const Json numbers : list) add(as_list(numbers, "a polygon"));
  }
  return polygons.empty() ? Mask() : Mask(std::move(polygons));
}

// The numbers of "bbox". None where one is blank.
std::vector<double> get_box_numbers(Json annotation) {
  const std::optional<Json> field = find_field(annotation, "bbox");
  if (!field) return {};
  const Json box = unwrapped(*field);
  if (is_blank(box) || (box.is_number() && as_number(box, "\"bbox\"") <= 0)) return {};
  std::vector<double> numbers;
  numbers.reserve(4);
  bool is_complete = true;
  const auto add = [&](Json value) {
    is_complete = is_complete && !is_blank(value);
    if (is_complete) numbers.push_back(as_coordinate(value));
  };
  if (box.is_object()) {
    const auto either = [&](const char* key, const char* other) { return find_field(box, key) ? key : other; };
    for (const char* key : {either("left", "x"), either("top", "y"), either("w", "width"), either("h", "height")}) {
      add(get_field(box, key));
    }
  } else {
    for (const Json value : as_list(box, "\"bbox\"")) add(value);
  }
  if (!is_complete) numbers.clear();
  return numbers;
}

// Whether the mask says no more than the box.
bool is_plain_box(const Object& object) {
  const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask);
  return polygons
             ? area(*polygons) > 0.999 * object.box.area() && bounding_box(*polygons).area() < 1.001 * object.box.area()
             : !object.has_mask();
}

}  // namespace

std::optional<Json> find_field(Json object, std::string_view key) {
  Json value;
  if (object[key].get(value) || value.is_null()) return std::nullopt;
  return value;
}

Json get_field(Json object, std::string_view key) {
  const std::optional<Json> value = find_field(object, key);
  if (!value) reject("\"{}\" is missing", key);
  return *value;
}

double as_number(Json value, std::string_view what) {
  double number = 0;
  if (!value.get(number)) return number;
  value = unwrapped(value);
  if (!value.get(number)) return number;
  if (!value.is_string()) reject("{} should be a number", what);
  return parse_number(digits_of(value), what);
}

std::optional<double> find_number(Json object, std::string_view key) {
  const std::optional<Json> value = find_field(object, key).transform(unwrapped);
  if (value && value->is_number()) return value->get_double().value();
  return value && value->is_string() ? to_number(digits_of(*value)) : std::nullopt;
}

Id get_id(Json object, std::string_view key) {
  const Json value = unwrapped(get_field(object, key));
  if (std::string_view text; value.get(text) == simdjson::SUCCESS) {
    if (text == kUnreadable) reject("\"{}\" is not UTF-8, or has a backslash that JSON does not allow", key);
    return {std::string(trim(digits_of(value))), text.starts_with(kLongNumber) && to_number(digits_of(value))};
  }
  if (value.is_int64()) return {std::to_string(value.get_int64().value()), true};
  if (value.is_uint64()) return {std::to_string(value.get_uint64().value()), true};
  if (value.is_double()) return {fmt::format("{}", value.get_double().value()), true};  // 7.0 is 7
  reject("\"{}\" should be a number or a string", key);
}

std::string get_name(Json object, std::string_view key) {
  std::string name = get_id(object, key).text;
  if (name.empty()) reject("\"{}\" is empty", key);
  return name;
}

bool get_flag(Json object, std::string_view key) {
  const std::optional<Json> value = find_field(object, key).transform(unwrapped);
  if (!value || value->is_null() || (value->is_array() && is_blank(*value))) return false;
  if (value->is_string()) return parse_flag(value->get_string().value(), key);
  return value->is_bool() ? value->get_bool().value() : as_number(*value, key) > 0;
}

bool is_marked_ignored(Json annotation) {
  constexpr std::array<std::string_view, 7> kFlags = {"ignore",    "ignored",  "is_ignored", "ignore_flag",
                                                      "difficult", "is_crowd", "isCrowd"};
  for (const auto [key, value] : annotation.get_object().value()) {
    if (!std::ranges::contains(kFlags, key)) continue;
    const std::string word = lower_case(simdjson::minify(value));
    if (const std::string_view flag = trim(word, "\"[]"); flag == "true" || flag == "yes" || to_number(flag) > 0)
      return true;
  }
  return false;
}

fs::path get_file_name(Json image) {
  for (const char* key : {"file_name", "filename", "path", "coco_url", "url", "flickr_url"}) {
    const std::optional<Json> name = find_field(image, key);
    if (name && !is_blank(*name)) return parse_path(get_name(image, key));
  }
  return {};
}

Mask get_mask(Json object, int& bad_polygons, bool is_literal) {
  const std::optional<Json> field = find_field(object, "segmentation");
  if (!field) return {};
  const Json mask = unwrapped(*field);
  if (is_blank(mask) || mask.is_number()) return {};
  if (!mask.is_object()) return as_polygons(as_list(*field, "\"segmentation\""), bad_polygons, is_literal);
  const std::optional<Json> counts = find_field(mask, "counts");
  return !counts || is_blank(*counts) ? Mask() : Mask(as_rle(mask));
}

void require_size(const Mask& mask, Size image) {
  const auto* rle = std::get_if<Rle>(&mask);
  if (rle && image != Size{} && rle->size != image) {
    reject("the RLE is {}x{}, but the image is {}x{}", rle->size.width, rle->size.height, image.width, image.height);
  }
}

Rect get_plain_box(Json object, const Mask& mask) {
  const std::optional<Json> box = find_field(object, "bbox");
  const std::size_t count = box ? as_list(*box, "\"bbox\"").size() : 0;
  if (count == 0 && !std::holds_alternative<std::monostate>(mask)) return box_around(mask);
  if (count != 4) reject("\"bbox\" should be [x, y, width, height]");
  const auto at = [&](int i) { return as_coordinate(box->at(i).value()); };
  return {at(0), at(1), at(0) + at(2), at(1) + at(3)};
}

bool read_box(Json annotation, Object& object) {
  constexpr double kRotatedMode = 4;  // Detectron2's BoxMode.XYWHA_ABS
  const std::vector<double> box = get_box_numbers(annotation);
  const bool is_unknown = std::ranges::all_of(box, [](double number) { return number == 0 || number == -1; }) ||
                          (box.size() == 4 && box[2] == box[3] && (box[2] == -1 || (box[2] == 0 && object.has_mask())));
  if (is_unknown || (box.size() != 4 && object.has_mask())) {
    if (object.has_mask()) object.box = box_around(object.mask);
    return object.has_mask();
  }
  if (box.size() == 4) {
    set_corners(object, {box[0], box[1], box[0] + box[2], box[1] + box[3]});
    // CVAT states the box as it was before it was turned.
    const double degrees =
        find_number(find_field(annotation, "attributes").value_or(annotation), "rotation").value_or(0);
    if (degrees != 0 && is_plain_box(object)) set_turned_box(object, object.box, degrees);
  } else if (box.size() == 5 && find_number(annotation, "bbox_mode") == kRotatedMode) {
    set_turned_box(object, {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2},
                   -box[4]);
  } else if (box.size() == 5) {
    reject(
        R"("bbox" has five numbers, as a rotated box does, but tools differ on what they mean: add its "segmentation")");
  } else if (box.size() == 8) {
    Polygon corners;
    for (std::size_t at = 0; at < 8; at += 2)
      corners.push_back({polygon_coordinate(box[at]), polygon_coordinate(box[at + 1])});
    set_polygons(object, {corners});
  } else {
    reject("\"bbox\" should be [x, y, width, height]");
  }
  return true;
}

Skeleton get_skeleton(Json category) {
  Skeleton skeleton{.limbs = Skeleton::Pairs()};
  for (const Json item : get_items(category, "keypoints", kMaxPosePoints)) {
    const std::string name = item.is_string() ? std::string(trim(item.get_string().value())) : simdjson::minify(item);
    if (skeleton.find(name) < skeleton.names.size()) reject("\"keypoints\" has {} twice", name);
    skeleton.names.push_back(name);
  }
  // COCO counts the ends of limbs from 1, and some tools from 0.
  std::vector<double> ends;
  for (const Json limb : get_items(category, "skeleton", std::size_t{10} * kMaxPosePoints)) {
    if (as_list(limb, "a limb").size() != 2) reject("a limb of \"skeleton\" should be two numbers");
    for (const Json end : as_list(limb, "a limb")) ends.push_back(as_number(end, "the end of a limb"));
  }
  const double first = std::ranges::contains(ends, 0) ? 0 : 1;
  const auto name_of = [&](double end) {
    if (end < first || end - first >= static_cast<double>(skeleton.names.size()))
      reject("there is no keypoint {}", end);
    return skeleton.names[static_cast<std::size_t>(end - first)];
  };
  for (std::size_t at = 0; at < ends.size() && !skeleton.names.empty(); at += 2) {
    skeleton.limbs->push_back({name_of(ends[at]), name_of(ends[at + 1])});
  }
  return skeleton;
}

std::vector<Keypoint> get_keypoints(Json object, bool is_literal) {
  const std::vector<Json> numbers = get_items(object, "keypoints", std::size_t{3} * kMaxPosePoints);
  if (numbers.empty()) return {};
  if (numbers.size() % 3 != 0 || numbers[0].is_array())
    reject("\"keypoints\" should be one flat list, of x, y and a visibility for each");
  std::vector<Keypoint> keypoints(numbers.size() / 3);
  for (std::size_t k = 0; k < keypoints.size(); ++k) {
    const Json* at = &numbers[3 * k];
    if (!is_literal && (is_blank(at[0]) || is_blank(at[1]))) continue;  // it is not labelled
    keypoints[k] = {as_coordinate(at[0]), as_coordinate(at[1]), as_number(at[2], "a visibility")};
  }
  return keypoints;
}

std::shared_ptr<const DensePoseTarget> get_densepose(Json object) {
  const auto list = [&](std::string_view key) { return get_items(object, key, kMaxPosePoints); };
  const std::vector<Json> xs = list("dp_x");
  if (xs.empty()) return nullptr;
  const std::array others{list("dp_y"), list("dp_U"), list("dp_V"), list("dp_I")};
  if (std::ranges::any_of(others, [&](const auto& other) { return other.size() != xs.size(); })) {
    reject("dp_x, dp_y, dp_U, dp_V and dp_I should be equally long");
  }
  const auto densepose = std::make_shared<DensePoseTarget>();
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const auto real = [&](const std::vector<Json>& values) { return static_cast<float>(as_coordinate(values[i])); };
    const float part = real(others[3]);
    if (part < 0 || part >= DensePoseTarget::kLabels || part != std::floor(part))
      reject("dp_I holds {}, which is no part", part);
    densepose->samples.push_back({real(xs), real(others[0]), real(others[1]), real(others[2]), static_cast<int>(part)});
  }
  const Json masks = get_field(object, "dp_masks");
  for (const Json mask : masks.is_object() ? std::vector{masks} : list("dp_masks")) {
    if (!mask.is_object()) continue;  // a part that cannot be seen is []
    if (densepose->masks.emplace_back(as_rle(mask)).size != Size{DensePoseTarget::kSide, DensePoseTarget::kSide}) {
      reject("dp_masks should be {0}x{0}", DensePoseTarget::kSide);
    }
  }
  return densepose;
}

}  // namespace cairn
