#include "data/formats/coco_fields.h"

#include <numeric>

#include "data/limits.h"
#include "data/text.h"

namespace cairn {
namespace {

simdjson::dom::array as_list(Json value, std::string_view what) {
  simdjson::dom::array list;
  if (value.get(list)) reject("{} should be a list", what);
  return list;
}

double as_coordinate(Json value) { return checked_coordinate(as_number(value, "a coordinate")); }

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

void read_polygons(simdjson::dom::array list, CocoShape& shape) {
  std::vector<Polygon> polygons;
  std::size_t points = 0;
  const auto add = [&](simdjson::dom::array numbers) {
    const std::size_t count = numbers.size();
    if ((points += count / 2) > kMaxPointsInObject) {
      reject("its polygons have more than the limit of {} points", kMaxPointsInObject);
    }
    if (count < 6 || count % 2 != 0) {
      shape.bad_polygons += count > 0;
      return;
    }
    auto number = numbers.begin();
    const auto next = [&] { return polygon_coordinate(as_coordinate(*number++)); };
    for (Point& point : polygons.emplace_back(count / 2)) point = {next(), next()};
  };
  if (list.size() > 0 && !(*list.begin()).is_array()) {
    add(list);  // one polygon without the list around it
  } else {
    for (const Json numbers : list) add(as_list(numbers, "a polygon"));
  }
  if (!polygons.empty()) shape.mask = std::move(polygons);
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
  if (!value.is_string()) reject("{} should be a number", what);
  return parse_number(value.get_string().value(), what);
}

Id get_id(Json object, std::string_view key) {
  const Json value = get_field(object, key);
  if (value.is_string()) return {std::string(trim(value.get_string().value())), false};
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
  const std::optional<Json> value = find_field(object, key);
  if (!value) return false;
  if (value->is_string()) return parse_flag(value->get_string().value(), key);
  return value->is_bool() ? value->get_bool().value() : as_number(*value, key) != 0;
}

CocoShape get_shape(Json object) {
  CocoShape shape;
  if (const std::optional<Json> mask = find_field(object, "segmentation")) {
    if (mask->is_object()) {
      shape.mask = as_rle(*mask);
    } else {
      read_polygons(as_list(*mask, "\"segmentation\""), shape);
    }
  }
  const auto* rle = std::get_if<Rle>(&shape.mask);
  const auto* polygons = std::get_if<std::vector<Polygon>>(&shape.mask);

  const std::optional<Json> box = find_field(object, "bbox");
  const std::size_t count = box ? as_list(*box, "\"bbox\"").size() : 0;
  if (count == 4) {
    const auto at = [&](int i) { return as_coordinate(box->at(i).value()); };
    shape.box = {at(0), at(1), at(0) + at(2), at(1) + at(3)};
  } else if (count == 0 && (rle || polygons)) {
    shape.box = rle ? bounding_box(*rle) : bounding_box(*polygons);
  } else {
    reject("\"bbox\" should be [x, y, width, height]");
  }
  return shape;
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

std::vector<Keypoint> get_keypoints(Json object) {
  const std::vector<Json> numbers = get_items(object, "keypoints", std::size_t{3} * kMaxPosePoints);
  if (numbers.empty()) return {};
  if (numbers.size() % 3 != 0 || numbers[0].is_array())
    reject("\"keypoints\" should be one flat list, of x, y and a visibility for each");
  std::vector<Keypoint> keypoints(numbers.size() / 3);
  for (std::size_t k = 0; k < keypoints.size(); ++k) {
    const Json* at = &numbers[3 * k];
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
