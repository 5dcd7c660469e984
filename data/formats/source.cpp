#include "data/formats/source.h"

#include <deque>
#include <numbers>
#include <ranges>
#include <set>

#include "data/image/image.h"
#include "data/limits.h"
#include "data/names.h"
#include "data/text.h"

namespace cairn {
namespace {

// Names may hold spaces and dots, so the whole line is tried before any column, folder or extension is taken off.
std::vector<std::string> names_in_line(std::string_view line) {
  constexpr std::string_view kSeparators = " \t,;";
  std::vector<std::string> names;
  for (const std::string_view text : {line, line.substr(0, line.find_last_of(kSeparators))}) {
    for (const std::string& ending : path_endings(parse_path(trim(text, " \t,;\"")))) {
      names.push_back(ending);
      names.push_back(fs::path(ending).replace_extension());
    }
  }
  return names;
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// As Object::mask, from a box that is turned about its centre.
std::vector<Polygon> turned_outline(const Rect& box, double degrees) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  Polygon corners;
  for (const auto [right, down] : {std::array{-0.5, -0.5}, {0.5, -0.5}, {0.5, 0.5}, {-0.5, 0.5}}) {
    const double x = right * box.width();
    const double y = down * box.height();
    const auto rounded = [](double value) { return static_cast<float>(std::round(value * 1e6) / 1e6); };
    corners.push_back({rounded((box.x0 + box.x1) / 2 + x * cosine - y * sine),
                       rounded((box.y0 + box.y1) / 2 + x * sine + y * cosine)});
  }
  return {corners};
}

// Where boxes are turned, one that happens to be upright is its own mask too.
void complete_turned_boxes(Dataset& part) {
  auto objects = part.images | std::views::transform(&ImageRecord::objects) | std::views::join;
  if (!std::ranges::contains(objects, Mend::turned, &Object::mend)) return;
  for (Object& object : objects) {
    if (!object.has_mask() && !object.dropped) object.mask = turned_outline(object.box, 0);
  }
}

void settle_objects(Dataset& part, Errors& errors) {
  const auto malformed = std::ranges::count(part.problems, true, &Problem::is_malformed);
  auto total = malformed;
  for (const ImageRecord& record : part.images) total += std::ssize(record.objects);
  if (malformed <= std::max(total / 10, std::min<std::ptrdiff_t>(total / 3, 3))) return;
  for (const Problem& problem : part.problems) {
    if (problem.is_malformed) errors.add(describe(problem));
  }
  std::erase_if(part.problems, [](const Problem& problem) { return problem.is_malformed; });
}

void settle_images(Dataset& part, const Source& source, Errors& errors) {
  constexpr double kMostBroken = 0.05;
  const auto is_broken = [](const ImageRecord& record) { return !record.damage.empty(); };
  const auto broken = std::ranges::count_if(part.images, is_broken);
  if (broken == 0) return;
  const Format& format = format_of(source);
  const bool are_few = broken <= std::lround(kMostBroken * static_cast<double>(part.images.size()));
  for (const ImageRecord& record : part.images | std::views::filter(is_broken)) {
    const Problem problem{format.annotation_file(source, record), "image " + record.id.text, record.damage};
    if (are_few) {
      part.problems.push_back(problem);
      part.broken_images.push_back(record.path);
    } else {
      errors.add(describe(problem));
    }
  }
  if (!are_few) {
    errors.note(fmt::format("{}: {} of {} images are missing or damaged, and at most {}% are left out",
                            source.annotations.string(), broken, part.images.size(), 100 * kMostBroken));
  }
  std::erase_if(part.images, is_broken);
}

}  // namespace

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (!is_hidden(entry->path())) files.push_back(entry->path().filename());
  }
  if (error) reject("{}: cannot read the folder: {}", folder.string(), error.message());
  std::ranges::sort(files, {}, [](const fs::path& name) -> const std::string& { return name.native(); });
  return files;
}

std::vector<std::string> list_tree(const fs::path& folder, const std::vector<fs::path>& skipped) {
  std::error_code error;
  std::set<fs::path> visited;
  for (const fs::path& path : skipped) visited.insert(fs::canonical(path, error));
  std::vector<std::string> files;
  for (std::deque<std::string> folders = {""}; !folders.empty(); folders.pop_front()) {
    const std::string& inner = folders.front();
    if (!visited.insert(fs::canonical(folder / inner, error)).second) continue;
    std::set<std::string> deeper;
    const auto options = inner.empty() ? fs::directory_options::none : fs::directory_options::skip_permission_denied;
    for (fs::directory_iterator entry(folder / inner, options, error), end; entry != end; entry.increment(error)) {
      const std::string_view path = entry->path().native();
      const std::string_view own = path.substr(path.rfind('/') + 1);
      if (own.starts_with('.')) continue;
      std::string name = std::string(inner).append(own);
      if (std::error_code ignored; entry->is_directory(ignored)) {
        deeper.insert(name + '/');
      } else {
        files.push_back(std::move(name));
      }
    }
    if (error) reject("{}: cannot read the folder: {}", (folder / inner).string(), error.message());
    folders.insert(folders.end(), deeper.begin(), deeper.end());
  }
  std::ranges::sort(files);
  return files;
}

ImageFolder::ImageFolder(const Source& source) : folder_(source.images), remembered_(source.remembered) {
  std::error_code error;
  const fs::directory_iterator entries(folder_, error);
  if (error) reject("{}: cannot read the folder: {}", folder_.string(), error.message());
}

std::vector<std::string> ImageFolder::names() const {
  std::vector<std::string> paths = list_tree(folder_);
  for (const fs::path& image : remembered_ | std::views::keys) {
    const std::string path = image.lexically_relative(folder_.lexically_normal());
    if (!path.starts_with("../") && !std::ranges::contains(paths, path)) paths.push_back(path);
  }
  std::erase_if(paths, [](const std::string& path) { return !has_image_extension(path); });
  return paths;
}

const ImageFolder::Index& ImageFolder::index() const {
  std::call_once(is_indexed_, [&] {
    const std::vector<std::string> paths = names();
    const bool is_flat = std::ranges::any_of(paths, [](const std::string& path) { return !path.contains('/'); });
    for (const std::string& path : paths) {
      const std::string key = file_key(path.substr(0, path.rfind('.')));
      index_.paths.emplace(key, path);
      index_.folders.insert(folder_of(key));
      for (std::size_t at = 0; !is_flat && (at = key.find('/', at) + 1) != 0;)
        index_.ends.emplace(key.substr(at), path);
    }
  });
  return index_;
}

std::optional<Size> ImageFolder::remembered_size(const fs::path& image) const {
  const auto found = remembered_.empty() ? remembered_.end() : remembered_.find(image.lexically_normal());
  return found == remembered_.end() ? std::nullopt : std::optional(found->second);
}

bool ImageFolder::holds(const fs::path& image) const {
  std::error_code ignored;
  return fs::is_regular_file(image, ignored) || remembered_size(image);
}

std::optional<fs::path> ImageFolder::find(const fs::path& name) const {
  for (const std::string& ending : path_endings(name)) {
    if (holds(folder_ / ending)) return folder_ / ending;
    if (ending.contains('/') && index().folders.contains(folder_of(file_key(ending)))) break;
  }
  if (name.is_absolute() && holds(name)) return name;
  const fs::path plain = unescaped(name.string());
  const std::string extension = has_image_extension(plain) ? plain.extension() : "";
  const std::string& text = name.native();
  return find_alike(text.ends_with(extension) ? text.substr(0, text.size() - extension.size()) : text, extension);
}

std::optional<fs::path> ImageFolder::find_alike(const std::string& stem, const std::string& extension) const {
  const std::vector<std::string> endings = path_endings(file_key(stem));
  for (const std::string& ending : endings) {
    auto [first, last] = index().paths.equal_range(ending);
    // A name that gives a folder is never found in another.
    if (first == last && (ending.contains('/') || endings.size() == 1)) {
      std::tie(first, last) = index().ends.equal_range(ending);
    }
    if (first == last) {
      if (index().folders.contains(folder_of(ending))) break;
      continue;
    }
    if (std::next(first) == last) return folder_ / first->second;
    std::set<std::tuple<bool, bool, std::string_view>> ranked;
    const std::string exact = composed(fs::path(stem).filename().string());
    for (const std::string& path : std::ranges::subrange(first, last) | std::views::values) {
      ranked.emplace(composed(image_stem(path)) != exact, !has_extension(path, lower_case(extension)), path);
    }
    const auto& [other_case, other_extension, best] = *ranked.begin();
    const auto& second = *std::next(ranked.begin());
    if (std::get<0>(second) != other_case || std::get<1>(second) != other_extension) return folder_ / best;
    reject("its image could be {} or {} in {}", best, std::get<2>(second), folder_.string());
  }
  return std::nullopt;
}

void ImageFolder::attach(ImageRecord& record, const fs::path& image) const {
  const Size stated = record.size;
  record.path = image;
  try {
    const std::optional<Size> remembered = remembered_size(image);
    const ImageHeader header = remembered ? ImageHeader{*remembered} : read_image_header(image);
    record.size = header.upright();
    record.is_turned_on_trust = header.orientation != 1 && (stated == Size{} || header.upright() == header.stored);
  } catch (const StorageError&) {
    throw;
  } catch (const InputError& error) {
    record.damage = error.what();
  }
  if (const Size size = record.size; stated != Size{} && stated != size) {
    const bool swapped = stated == Size{size.height, size.width};
    reject("{} is {}x{}, but its annotation says {}x{}{}", image.string(), size.width, size.height, stated.width,
           stated.height, swapped ? "; was it labelled without its EXIF rotation?" : "");
  }
}

void ImageFolder::miss(ImageRecord& record, const fs::path& name) const {
  record.path.clear();
  record.damage = fmt::format("{} is missing from {}", name.string(), folder_.string());
}

void check_distinct_images(const std::vector<ImageRecord>& records, const std::vector<std::string>& names,
                           const fs::path& annotations, Errors& errors) {
  std::unordered_map<std::string_view, std::string_view> claims;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].path.empty()) continue;
    const std::string_view first = claims.try_emplace(records[i].path.native(), names[i]).first->second;
    if (first == names[i]) continue;
    errors.add(fmt::format("{}: {} and {} both lead to the image {}", annotations.string(), first, names[i],
                           records[i].path.string()));
  }
}

void for_each_listed(const fs::path& list, const std::function<void(std::string_view, int)>& visit) {
  const std::string bytes = read_file(list, kMaxListBytes);
  for_each_line(utf8_text(bytes, list), visit);
}

std::vector<int> read_image_list(const Source& source, const std::unordered_map<std::string, int>& known,
                                 Errors& errors) {
  std::unordered_map<std::string, int> by_key;  // made when a name is not found as it is spelt
  const auto find = [&](std::string_view line) -> std::optional<int> {
    if (const auto found = known.find(std::string(line)); found != known.end()) return found->second;
    const std::vector<std::string> names = names_in_line(line);
    for (const std::string& name : names) {
      if (const auto found = known.find(name); found != known.end()) return found->second;
    }
    if (by_key.empty()) {
      for (const auto& [name, index] : known) {
        int& first = by_key.try_emplace(file_key(name), index).first->second;
        if (first != index) first = kAmbiguous;
      }
    }
    for (const std::string& name : names) {
      if (const auto found = by_key.find(file_key(name)); found != by_key.end()) return found->second;
    }
    return std::nullopt;
  };
  std::vector<int> chosen;
  std::unordered_set<int> seen;
  for_each_listed(source.list, [&](std::string_view line, int number) {
    const std::optional<int> found = find(line);
    if (found && *found != kAmbiguous) {
      if (seen.insert(*found).second) chosen.push_back(*found);
      return;
    }
    errors.add(fmt::format("{}: line {}: \"{:.200}\" {} in {}", source.list.string(), number, line,
                           found ? "could be several images" : "is not annotated", source.annotations.string()));
  });
  if (chosen.empty()) reject("{}: the list names no annotated image", source.list.string());
  return chosen;
}

Size stated_size(std::optional<double> width, std::optional<double> height) {
  return checked_size(std::max(width.value_or(0), 0.0), std::max(height.value_or(0), 0.0));
}

void set_corners(Object& object, const Rect& corners) {
  const auto [x0, x1] = std::minmax(corners.x0, corners.x1);
  const auto [y0, y1] = std::minmax(corners.y0, corners.y1);
  object.box = {x0, y0, x1, y1};
  if (object.box != corners) object.mend = Mend::reversed;
}

void set_polygons(Object& object, std::vector<Polygon> polygons) {
  object.box = bounding_box(polygons);
  object.mask = std::move(polygons);
}

void set_turned_box(Object& object, const Rect& box, double degrees) {
  set_polygons(object, turned_outline(box, std::fmod(degrees, 360)));
  object.mend = Mend::turned;
}

Polygon ellipse_outline(double x, double y, double radius_x, double radius_y) {
  constexpr int kPoints = 32;
  Polygon points(kPoints);
  for (int i = 0; i < kPoints; ++i) {
    const double angle = 2 * std::numbers::pi * i / kPoints;
    points[i] = {static_cast<float>(x + radius_x * std::cos(angle)),
                 static_cast<float>(y + radius_y * std::sin(angle))};
  }
  return points;
}

std::optional<std::string> drop_if_unusable(Object& object, Size image) {
  std::optional<std::string> cause;
  if (object.dropped || object.box.empty()) {
    cause = "the box has no width or no height";
  } else if (image != Size{} && clip(object.box, image).empty()) {
    cause = fmt::format("the box is outside the {}x{} image", image.width, image.height);
  }
  object.dropped = cause.has_value();
  return cause;
}

void require_few_objects(std::size_t count) {
  if (count > kMaxObjectsInImage) {
    reject_past_limit("the image has more than the limit of {} objects", kMaxObjectsInImage);
  }
}

std::optional<std::string> add_object(ImageRecord& record, Object object) {
  require_few_objects(record.objects.size() + 1);
  return drop_if_unusable(record.objects.emplace_back(std::move(object)), record.size);
}

void settle_source(Dataset& part, const Source& source, Errors& errors) {
  settle_objects(part, errors);
  settle_images(part, source, errors);
  complete_turned_boxes(part);
  if (source.images.empty()) return;
  const std::string folder = source.images / "";
  for (ImageRecord& record : part.images) {
    const std::string& path = record.path.native();
    record.name = path.starts_with(folder) ? path.substr(folder.size()) : path;
  }
}

}  // namespace cairn
