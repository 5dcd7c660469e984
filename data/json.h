#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <simdjson.h>

#include "data/dataset.h"

namespace cairn {

using Json = simdjson::dom::element;

// A JSON file that is one list, or an object that holds lists. It parses one item of a list at a time, because
// simdjson's index of a whole file is as large again as the text.
class JsonFile {
 public:
  static constexpr std::string_view kWholeFile{};  // the key of a file that is one list

  explicit JsonFile(fs::path path);
  JsonFile(const JsonFile&) = delete;
  JsonFile& operator=(const JsonFile&) = delete;

  bool has_list(std::string_view key) const { return lists_.contains(key); }

  // Calls visit(item, its number from 1). The item lasts until the call returns.
  void for_each(std::string_view key, const std::function<void(Json, std::size_t)>& visit) const;

 private:
  const char* skip_value(const char* at) const;
  const char* walk(const char* at, char close, const std::function<const char*(const char*)>& take_item) const;
  [[noreturn]] void fail(const char* at, std::string_view cause) const;

  fs::path path_;
  std::string text_;
  std::map<std::string_view, const char*> lists_;
};

// These throw an InputError that names the key or `what`, but not the file. A null counts as absent.
std::optional<Json> find_field(Json object, std::string_view key);
Json get_field(Json object, std::string_view key);
double as_number(Json value, std::string_view what);
Id get_id(Json object, std::string_view key);
std::string get_name(Json object, std::string_view key);
bool get_flag(Json object, std::string_view key);

// What COCO's annotations and results share.
struct CocoShape {
  Rect box;  // from the mask where there is no "bbox"
  Mask mask;
  int bad_polygons = 0;  // left out: under three points, or an odd count of numbers
};

// Reads "bbox" and "segmentation". An RLE must have the size of the image, where that is known.
CocoShape get_shape(Json object, Size image);

// Each gives nothing where its fields are absent: a category's "keypoints" and "skeleton", an object's "keypoints", and
// an object's "dp_" fields.
Skeleton get_skeleton(Json category);
std::vector<Keypoint> get_keypoints(Json object);
std::shared_ptr<const Chart> get_chart(Json object);

}  // namespace cairn
