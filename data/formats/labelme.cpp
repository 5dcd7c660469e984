// LabelMe's own JSON, which AnyLabeling and others write too: a file for each image, with shapes in pixels.

#include <ranges>

#include <opencv2/core.hpp>

#include "data/formats/json_file.h"
#include "data/formats/label_files.h"
#include "data/image/embedded.h"
#include "data/image/image.h"
#include "data/text.h"
#include "engine/io/output.h"

namespace cairn {
namespace {

// Its keys come before and after an embedded image, in either order.
bool is_labelme_file(const fs::path& path) {
  constexpr int kEnds = 16 << 10;
  std::string ends = read_head(path, kEnds) + read_tail(path, kEnds);
  std::erase(ends, '\0');  // a UTF-16 file counts, so that it is named later
  return ends.contains("\"imagePath\"") || (ends.contains("\"shapes\"") && ends.contains("\"shape_type\""));
}

std::string find_text(Json object, std::string_view key) {
  return find_field(object, key) ? get_name(object, key) : "";
}

struct LabelMeImage {
  fs::path stated;
  Size size;
  bool is_embedded = false;
};

LabelMeImage describe_labelme_image(const JsonFile& json) {
  const auto side = [&](std::string_view key) { return to_number(trim(json.text_of(key), "\"")); };
  const std::string_view data = json.text_of("imageData");
  return {parse_path(json.string_of("imagePath")), stated_size(side("imageWidth"), side("imageHeight")),
          data.starts_with('"') && data.size() > 2};
}

// The stated path is often left over from a renaming, so the file's own name comes first. The copy inside the file is
// the one that was labelled, and serves where no image is beside it, or that has been resized since.
void attach_labelme_image(LabelFile& file, const ImageFolder& images, const LabelMeImage& image) {
  const fs::path id = file.record.id.text;
  const bool is_renamed = file_key(image_stem(image.stated)) != file_key(id.filename().string());
  std::optional<fs::path> found =
      is_renamed ? images.find_stem(id) : images.find(id.parent_path() / image.stated.filename());
  if (image.is_embedded) {
    ImageRecord beside;
    if (found) images.attach(beside, *found);
    if (!found || !beside.damage.empty() || (image.size != Size{} && beside.size != image.size)) found = file.path;
  } else if (!found && !image.stated.empty()) {
    found = images.find(image.stated.is_absolute() ? image.stated : id.parent_path() / image.stated);
  }
  found ? images.attach(file.record, *found) : images.miss(file.record, image.stated.empty() ? id : image.stated);
}

std::vector<cv::Point2d> read_labelme_points(Json shape) {
  simdjson::dom::array list;
  if (get_field(shape, "points").get(list)) reject("\"points\" should be a list");
  if (list.size() > kMaxPointsInObject)
    reject_past_limit("it has more than the limit of {} points", kMaxPointsInObject);
  std::vector<cv::Point2d> points;
  for (const Json point : list) {
    simdjson::dom::array pair;
    if (point.get(pair) || pair.size() != 2) reject("a point should be [x, y]");
    const auto at = [&](int i) { return checked_coordinate(as_number(pair.at(i).value(), "a coordinate")); };
    points.emplace_back(at(0), at(1));
  }
  return points;
}

// A PNG whose top left pixel is at the first point.
Polygon read_labelme_mask(Json shape, cv::Point2d origin) {
  cv::Mat patch;
  cv::Mat(decode_label_image(from_base64(get_name(shape, "mask"))) != 0).convertTo(patch, CV_32S);
  const std::map<int, Rle> masks = masks_by_label({patch.ptr<int>(), patch.total()}, {patch.cols, patch.rows});
  if (masks.empty()) reject("its mask is empty");
  Polygon polygon = outline(masks.begin()->second);
  for (Point& point : polygon) {
    point.x += static_cast<float>(std::nearbyint(origin.x));
    point.y += static_cast<float>(std::nearbyint(origin.y));
  }
  return polygon;
}

// Nothing for points and lines.
std::optional<Object> read_labelme_shape(Json shape) {
  const std::string type = lower_case(find_text(shape, "shape_type"));
  if (type.starts_with("point") || type.starts_with("line")) return std::nullopt;
  const std::vector<cv::Point2d> points = read_labelme_points(shape);
  Object object;
  if (type == "rectangle" && points.size() == 2) {
    set_corners(object, {points[0].x, points[0].y, points[1].x, points[1].y});
    object.mend = Mend::none;  // labelme keeps the corners in the order in which they were dragged
  } else if (type == "rectangle" && points.size() == 4) {
    const auto [left, right] = std::ranges::minmax(points | std::views::transform(&cv::Point2d::x));
    const auto [top, bottom] = std::ranges::minmax(points | std::views::transform(&cv::Point2d::y));
    object.box = {left, top, right, bottom};
  } else if (type == "circle" && points.size() == 2) {
    const double radius = cv::norm(points[1] - points[0]);
    set_polygons(object, {ellipse_outline(points[0].x, points[0].y, radius, radius)});
  } else if (type == "mask" && points.size() == 2) {
    set_polygons(object, {read_labelme_mask(shape, points[0])});
  } else if (points.size() > 2 &&
             std::ranges::contains(std::array{"", "polygon", "oriented_rectangle", "rotation", "quadrilateral"},
                                   type)) {
    Polygon polygon;
    for (const auto& point : points) polygon.push_back({polygon_coordinate(point.x), polygon_coordinate(point.y)});
    set_polygons(object, {std::move(polygon)});
  } else {
    reject("a {:.40} with {} points is no shape that is read", type.empty() ? "polygon" : type, points.size());
  }
  object.difficult = get_flag(shape, "difficult");
  return object;
}

// A rectangle only widens the box.
void join_shape(Object& object, Object part) {
  const Rect& a = object.box;
  const Rect& b = part.box;
  object.box = {std::min(a.x0, b.x0), std::min(a.y0, b.y0), std::max(a.x1, b.x1), std::max(a.y1, b.y1)};
  if (!part.has_mask()) return;
  if (!object.has_mask()) object.mask = std::vector<Polygon>();
  std::get<std::vector<Polygon>>(object.mask).append_range(std::get<std::vector<Polygon>>(part.mask));
}

// Shapes with the same label and group are one object.
void read_labelme_shapes(const JsonFile& json, LabelFile& file) {
  struct Group {
    std::string place;
    std::string name;
    Object object;
  };
  std::vector<Group> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> known;
  json.for_each("shapes", [&](Json shape, std::size_t number) {
    const std::string place = fmt::format("shape {}", number);
    file.attempt(place, [&](std::string& name) {
      require_few_objects(number);
      name = parse_class_name(get_name(shape, "label"));
      if (name.empty()) reject("it has no label");
      if (name == "__ignore__" || name == "_background_") return file.leave_out(place, name, "that label is no class");
      std::optional<Object> object = read_labelme_shape(shape);
      if (!object) return file.leave_out(place, name, "points and lines are not objects");
      const std::string group = find_field(shape, "group_id") ? get_id(shape, "group_id").text : "";
      const bool is_alone = is_placeholder(group) || group == "-1";
      const std::size_t index =
          is_alone ? groups.size() : known.try_emplace({name, group}, groups.size()).first->second;
      if (index < groups.size()) return join_shape(groups[index].object, std::move(*object));
      groups.push_back({place, name, std::move(*object)});
    });
  });
  for (auto& [place, name, object] : groups) {
    const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask);
    if (polygons && std::ranges::distance(*polygons | std::views::join) > kMaxPointsInObject) {
      reject_past_limit("{}: its outline has more than the limit of {} points", place, kMaxPointsInObject);
    }
    object.area = measure_area(object);
    file.add(place, name, std::move(object));
  }
}

Dataset read_labelme(const Source& source, Errors& errors) {
  if (!is_folder(source.annotations)) reject("{}: give the folder of LabelMe's files", source.annotations.string());
  const std::vector<std::string> names = keep_listed(source, list_label_files(source, ".json"), errors);
  std::optional<ImageFolder> images;
  if (!source.images.empty()) images.emplace(source);
  Dataset dataset = read_label_files(source, names, errors, [&](std::size_t i) -> std::optional<LabelFile> {
    LabelFile file{source.annotations / names[i], {.id = {without_extension(names[i])}}};
    // Any other JSON file may be as it likes, but one that is named after an image may be damaged labels.
    if (!is_labelme_file(file.path) && !(images && images->find_stem(file.record.id.text))) return std::nullopt;
    checked_file_size(file.path, kMaxImageBytes);
    const JsonFile json(file.path);
    with_place([&] { return file.path.string(); },
               [&] {
                 if (!json.has_list("shapes")) reject("not a LabelMe file: it has no list of \"shapes\"");
                 const LabelMeImage image = describe_labelme_image(json);
                 file.record.size = image.size;
                 file.record.path = image.stated.empty() ? fs::path(file.record.id.text) : image.stated;
                 if (images) attach_labelme_image(file, *images, image);
                 read_labelme_shapes(json, file);
                 if (!images && image.size == Size{} && std::ranges::any_of(file.record.objects, &Object::has_mask)) {
                   reject(R"(it has masks, so it needs "imageWidth" and "imageHeight", or its image)");
                 }
               });
    return file;
  });
  sort_classes(dataset, std::identity());
  return dataset;
}

void discover_labelme(Search& search, const fs::path& folder) {
  Candidate candidate{split_named_by(folder), {folder}};
  bool has_shapes = false;
  bool needs_images = false;
  for (const fs::path& name : sample_of(search.in(folder, ".json"))) {
    if (!is_labelme_file(search.root / folder / name)) continue;
    const JsonFile json(search.root / folder / name);
    const LabelMeImage image = describe_labelme_image(json);
    has_shapes |= json.has_list("shapes") && json.size("shapes") > 0;
    needs_images |= !image.is_embedded;
    const bool is_namesake = file_key(image_stem(image.stated)) == file_key(name.stem().string());
    const bool is_renamed = !is_namesake && search.images.contains(file_key(name.stem().string()));
    candidate.names.push_back(is_renamed ? name.stem() : image.stated.filename());
    candidate.stated_folder = (folder / image.stated).lexically_normal().parent_path();
  }
  const bool has_files = search.image_folders.contains(candidate.stated_folder);
  if (!needs_images) candidate.source.images = (has_files ? candidate.stated_folder : folder) / ".";
  if (has_shapes) search.found.push_back(candidate);
}

}  // namespace

constexpr Format kLabelMe{
    .name = "LabelMe",
    .boxes = "LabelMe's points are in pixels",
    .recognise = [](const fs::path& path) { return holds_file(path, ".json", is_labelme_file); },
    .discover = discover_labelme,
    .read = read_labelme,
    .annotation_file = [](auto& source, auto& image) { return source.annotations / (image.id.text + ".json"); }};

}  // namespace cairn
