#include <numbers>
#include <ranges>
#include <set>

#include <pugixml.hpp>
#include <simdjson.h>

#include "data/formats/label_files.h"
#include "data/image/image.h"
#include "data/text.h"

namespace cairn {
namespace {

std::string_view voc_text(pugi::xml_node parent, const char* name) {
  const pugi::xml_node child = parent.child(name);
  if (child.next_sibling(name)) reject("<{}> appears twice", name);
  return trim(child.text().get());
}

// Nothing for a placeholder.
std::optional<double> voc_number(pugi::xml_node parent, const char* name) {
  const std::string_view text = voc_text(parent, name);
  return is_placeholder(text) ? std::nullopt : std::optional(checked_coordinate(parse_number(text, name)));
}

// The points of <x1><y1><x2>..., of <x_left_top>..., of <pt><x><y></pt>..., or of text such as "1,2 3,4".
Polygon read_voc_points(pugi::xml_node shape) {
  std::array<std::vector<std::pair<double, float>>, 2> axes;  // x and y, each with the number in its name
  const auto add = [&](bool is_y, std::string_view order, std::string_view text) {
    const float value = polygon_coordinate(checked_coordinate(parse_number(text, "a coordinate")));
    axes[is_y].emplace_back(to_number(order).value_or(0), value);
    if (axes[0].size() > kMaxPointsInObject) {
      reject_past_limit("its polygon has more than the limit of {} points", kMaxPointsInObject);
    }
  };
  const auto add_text = [&](std::string_view text) {
    constexpr std::string_view kSeparators = " \t\r\n,;()[]";
    while (!(text = trim(text, kSeparators)).empty()) {
      const std::string_view number = text.substr(0, text.find_first_of(kSeparators));
      add(axes[0].size() > axes[1].size(), "", number);
      text.remove_prefix(number.size());
    }
  };
  add_text(shape.text().get());
  for (const pugi::xml_node child : shape.children()) {
    const std::string_view name = child.name();
    if (name.starts_with('x') || name.starts_with('y')) {
      add(name[0] == 'y', name.substr(1), child.text().get());
    } else if (name == "pt" || name.starts_with("point")) {
      add_text(child.text().get());
      if (!child.child("x").empty()) add(false, "", voc_text(child, "x"));
      if (!child.child("y").empty()) add(true, "", voc_text(child, "y"));
    }
  }
  if (axes[0].size() != axes[1].size()) reject("<{}> has an x without its y", shape.name());
  for (auto& axis : axes) std::ranges::stable_sort(axis, {}, &std::pair<double, float>::first);
  Polygon points;
  for (const auto [x, y] : std::views::zip(axes[0], axes[1])) points.push_back({x.second, y.second});
  return points;
}

// Gives an object the shapes that tools write beside <bndbox>, or in its place. Their coordinates count from 0.
void read_voc_shapes(pugi::xml_node node, Object& object) {
  std::vector<Polygon> polygons;
  for (const pugi::xml_node shape : node.children()) {
    const std::string_view name = shape.name();
    const auto number = [&](const char* key) { return checked_coordinate(parse_number(voc_text(shape, key), key)); };
    if (name == "circle" || name == "ellipse") {
      const double width = number(name == "circle" ? "r" : "rx");
      const double height = number(name == "circle" ? "r" : "ry");
      polygons.push_back(ellipse_outline(number("cx"), number("cy"), width, height));
    } else if (name == "robndbox" && !shape.child("cx").empty()) {  // roLabelImg's, in radians
      const auto [x, y, width, height] = std::array{number("cx"), number("cy"), number("w"), number("h")};
      return set_turned_box(object, {x - width / 2, y - height / 2, x + width / 2, y + height / 2},
                            number("angle") * 180 / std::numbers::pi);
    } else if (name == "polygon" || name == "robndbox" || name == "points" || name == "segmentation" ||
               (name == "bndbox" && !shape.child("x1").empty() && shape.child("xmin").empty())) {
      Polygon points = read_voc_points(shape);
      if (points.size() > 2) polygons.push_back(std::move(points));
    }
  }
  if (!polygons.empty()) set_polygons(object, std::move(polygons));
}

// CVAT states the box as it was before it was turned.
double read_voc_rotation(pugi::xml_node node) {
  for (const pugi::xml_node attribute : node.child("attributes").children("attribute")) {
    if (voc_text(attribute, "name") == "rotation") return to_number(voc_text(attribute, "value")).value_or(0);
  }
  return 0;
}

// Nothing where it has only placeholders.
std::optional<Object> read_voc_object(pugi::xml_node node, bool is_literal, std::string& odd_shape) {
  Object object{.difficult = parse_flag(voc_text(node, "difficult"), "difficult")};
  try {
    if (!is_literal) read_voc_shapes(node, object);
  } catch (const LimitError&) {
    throw;
  } catch (const InputError& error) {
    odd_shape = error.what();
  }
  const pugi::xml_node box = node.child("bndbox");
  if (box.next_sibling("bndbox")) reject("<bndbox> appears twice");
  const std::array sides{voc_number(box, "xmin"), voc_number(box, "ymin"), voc_number(box, "xmax"),
                         voc_number(box, "ymax")};
  if (std::ranges::contains(sides, std::optional<double>()) ||
      std::ranges::all_of(sides, [](auto side) { return side == 0 || side == -1; })) {
    if (!object.has_mask() && !odd_shape.empty()) reject("{}", odd_shape);
    if (!object.has_mask() && !box) reject("<bndbox> is missing");
    if (!object.has_mask()) return std::nullopt;
  } else {
    const Rect stated{*sides[0], *sides[1], *sides[2], *sides[3]};
    set_corners(object, stated);
    object.dropped = is_literal ? stated.empty() : object.box.empty();
    const double degrees = is_literal || object.has_mask() || object.dropped ? 0 : read_voc_rotation(node);
    // VOC counts pixels from 1 and includes both ends.
    object.box.x0 -= 1;
    object.box.y0 -= 1;
    if (degrees != 0) set_turned_box(object, object.box, degrees);
  }
  object.area = measure_area(object);
  return object;
}

// <filename> is often left over from a copy or a renaming, so the XML file's own name comes first. Where several
// folders have that name, the XML file's own folder decides, or else the one that it states.
std::optional<fs::path> find_voc_image(const ImageFolder& images, const fs::path& id, pugi::xml_node root) {
  const fs::path filename = parse_path(voc_text(root, "filename"));
  const bool is_renamed = file_key(image_stem(filename)) != file_key(id.filename().string());
  const auto find_in = [&](const fs::path& folder) {
    const std::optional<fs::path> image = is_renamed ? images.find_stem(folder / id.filename()) : std::nullopt;
    return image || filename.empty() ? image : images.find(folder.empty() ? filename : folder / filename.filename());
  };
  try {
    const std::optional<fs::path> image = find_in(id.parent_path());
    return image || !filename.has_parent_path() ? image : images.find(filename);
  } catch (const InputError&) {
    for (const fs::path& folder :
         {parse_path(voc_text(root, "path")).parent_path(), parse_path(voc_text(root, "folder"))}) {
      if (const auto image = folder.empty() ? std::nullopt : find_in(folder)) return image;
    }
    throw;
  }
}

void add_voc_object(LabelFile& file, pugi::xml_node node, const std::string& place, bool is_literal) {
  if (!simdjson::validate_utf8(std::string_view(node.child_value("name")))) {
    reject("{}: <name> is not UTF-8; save the file as UTF-8", place);
  }
  file.attempt(place, [&](std::string& name) {
    name = parse_class_name(voc_text(node, "name"));
    std::string odd_shape;
    std::optional<Object> object = read_voc_object(node, is_literal, odd_shape);
    if (!object) return file.leave_out(place, name, "the box is a placeholder");
    if (name.empty()) reject("<name> is missing");
    if (!odd_shape.empty()) file.leave_out(place, name, "its mask is left out, as " + odd_shape);
    file.add(place, name, std::move(*object));
  });
}

// Nothing for another kind of XML in a subfolder.
std::optional<LabelFile> read_voc_file(const Source& source, const fs::path& name, std::string_view bytes,
                                       const std::optional<ImageFolder>& images) {
  pugi::xml_document document;
  const pugi::xml_parse_result result = document.load_buffer(bytes.data(), bytes.size());
  const pugi::xml_node root = document.child("annotation");
  if (!root && document.document_element() && name.has_parent_path()) return std::nullopt;
  if (!result) {
    reject("not valid XML at line {}: {}", std::ranges::count(bytes.substr(0, result.offset), '\n') + 1,
           result.description());
  }
  if (!root) reject("not a VOC file: it holds <{}>, not <annotation>", document.document_element().name());
  if (root.next_sibling("annotation")) reject("<annotation> appears twice; each image needs a file of its own");

  LabelFile file{source.annotations / name};
  ImageRecord& record = file.record;
  const fs::path id = fs::path(name).replace_extension();
  record.id = {id.string()};
  const pugi::xml_node size = root.child("size");
  record.size = stated_size(to_number(voc_text(size, "width")), to_number(voc_text(size, "height")));
  if (!images) {
    const fs::path filename = parse_path(voc_text(root, "filename"));
    record.path = filename.empty() ? id : filename.has_parent_path() ? filename : id.parent_path() / filename;
  } else if (const std::optional<fs::path> image = find_voc_image(*images, id, root)) {
    images->attach(record, *image);
  } else {
    images->miss(record, id);
  }

  std::size_t number = 0;
  for (const pugi::xml_node node : root.children("object")) {
    ++number;
    if (!source.is_literal && voc_text(node, "deleted") == "1") continue;  // the LabelMe site keeps these
    add_voc_object(file, node, fmt::format("object {}", number), source.is_literal);
  }
  return file;
}

Dataset read_voc(const Source& source, Errors& errors) {
  if (!is_folder(source.annotations)) reject("{}: give the folder of XML files", source.annotations.string());
  std::vector<std::string> names = list_label_files(source, ".xml");
  std::erase_if(names, [&](const std::string& name) { return source.is_literal && name.contains('/'); });
  if (names.empty()) reject("{}: the folder holds no VOC XML file", source.annotations.string());
  names = keep_listed(source, std::move(names), errors);
  std::optional<ImageFolder> images;
  if (!source.images.empty()) images.emplace(source);
  Dataset dataset = read_label_files(source, names, errors, [&](std::size_t i) {
    const fs::path path = source.annotations / names[i];
    const std::string bytes = read_file(path, kMaxXmlBytes);
    return with_place([&] { return path.string(); }, [&] { return read_voc_file(source, names[i], bytes, images); });
  });
  dataset.is_voc = true;
  return dataset;
}

// A broken file keeps what was read.
pugi::xml_document glance_at(const fs::path& path) {
  const std::string bytes = read_file(path, kMaxXmlBytes);
  pugi::xml_document document;
  document.load_buffer(bytes.data(), bytes.size());
  return document;
}

bool is_voc_file(const fs::path& path) { return !glance_at(path).child("annotation").empty(); }

// Of each split, the list that has just its name, or else the first list for one class, such as cat_train.txt.
std::map<Split, fs::path> find_voc_lists(const fs::path& root, const fs::path& annotations) {
  const fs::path folder = annotations.parent_path() / "ImageSets/Main";
  std::map<Split, fs::path> lists;
  if (!fs::is_directory(root / folder)) return lists;
  for (const fs::path& name : list_folder(root / folder)) {
    const std::string stem = name.stem().string();
    const Split split = split_named_by(stem.substr(stem.rfind('_') + 1));
    if (split == Split::unnamed || name.extension() != ".txt") continue;
    if (trim(read_file(root / folder / name, kMaxListBytes)).empty()) continue;
    if (!lists.contains(split) || !stem.contains('_')) lists[split] = folder / name;
  }
  return lists;
}

void discover_voc(Search& search, const fs::path& folder) {
  std::vector<fs::path> names;
  std::set<fs::path> stated_folders;
  for (const fs::path& file : sample_of(search.in(folder, ".xml"))) {
    const pugi::xml_document document = glance_at(search.root / folder / file);
    if (!document.child("annotation")) continue;
    const fs::path stated = parse_path(document.child("annotation").child_value("filename"));
    const std::string stem = file.stem().string();
    const bool is_renamed = image_stem(stated) != stem && search.images.contains(file_key(stem));
    names.push_back(is_renamed ? fs::path(stem) : stated.filename());
    stated_folders.insert(parse_path(document.child("annotation").child_value("folder")) / stated.parent_path());
  }
  if (names.empty()) return;
  std::map<Split, fs::path> lists = find_voc_lists(search.root, folder);
  if (lists.empty()) lists[split_named_by(folder)] = "";
  for (const auto& [split, list] : lists) {
    search.found.push_back({split, {folder, "", list}, names});
    if (stated_folders.size() == 1) search.found.back().stated_folder = *stated_folders.begin();
  }
}

}  // namespace

constexpr Format kVoc{
    .name = "VOC",
    .boxes = "VOC's boxes are corners in pixels",
    .recognise =
        [](const fs::path& path) { return has_extension(path, ".xml") || holds_file(path, ".xml", is_voc_file); },
    .discover = discover_voc,
    .read = read_voc,
    .annotation_file = [](auto& source, auto& image) { return source.annotations / (image.id.text + ".xml"); }};

}  // namespace cairn
