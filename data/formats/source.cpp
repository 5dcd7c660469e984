#include "data/formats/source.h"

#include <ranges>
#include <unordered_set>

#include "data/image/image.h"
#include "data/limits.h"
#include "data/text.h"

namespace cairn {
namespace {

// Names may hold spaces and dots, so the whole line is tried before any column, folder or extension is taken off.
std::optional<int> find_listed(std::string_view line, const std::unordered_map<std::string, int>& known) {
  constexpr std::string_view kSeparators = " \t,;";
  for (const std::string_view text : {line, line.substr(0, line.find_last_of(kSeparators))}) {
    const fs::path path = parse_path(trim(text, " \t,;\""));
    for (const fs::path& name : {path, path.filename(), path.stem()}) {
      if (const auto found = known.find(name.string()); found != known.end()) return found->second;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (!is_hidden(entry->path())) files.push_back(entry->path().filename());
  }
  if (error) reject("{}: cannot read the folder: {}", folder.string(), error.message());
  std::ranges::sort(files);
  return files;
}

ImageFolder::ImageFolder(const Source& source) : folder_(source.images), remembered_(source.remembered) {
  std::vector<fs::path> names = list_folder(folder_);
  for (const fs::path& image : remembered_ | std::views::keys) {
    const fs::path name = image.filename();
    if ((folder_ / name).lexically_normal() == image && !std::ranges::contains(names, name)) names.push_back(name);
  }
  for (const fs::path& name : names) {
    if (has_image_extension(name)) names_by_stem_.emplace(name.stem().string(), name.string());
  }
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
  }
  if (name.is_absolute() && holds(name)) return name;
  return find_stem(image_stem(name));
}

std::optional<fs::path> ImageFolder::find_stem(const std::string& stem) const {
  const auto [first, last] = names_by_stem_.equal_range(stem);
  if (first == last) return std::nullopt;
  if (const auto second = std::next(first); second != last) {
    reject("its image could be {} or {} in {}", first->second, second->second, folder_.string());
  }
  return folder_ / first->second;
}

void ImageFolder::attach(ImageRecord& record, const fs::path& image) const {
  const Size stated = record.size;
  const std::optional<Size> remembered = remembered_size(image);
  const Size size = remembered ? *remembered : read_image_size(image);
  if (stated != Size{} && stated != size) {
    const bool swapped = stated == Size{size.height, size.width};
    reject("{} is {}x{}, but its annotation says {}x{}{}", image.string(), size.width, size.height, stated.width,
           stated.height, swapped ? "; was it labelled without its EXIF rotation?" : "");
  }
  record.path = image;
  record.size = size;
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

std::vector<int> read_image_list(const Source& source, const std::unordered_map<std::string, int>& known,
                                 Errors& errors) {
  const std::string bytes = read_file(source.list, kMaxListBytes);
  std::string_view text = utf8_text(bytes, source.list);
  std::vector<int> chosen;
  std::unordered_set<int> seen;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trim(text.substr(0, end), " \t,;");
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
    if (line.empty()) continue;
    if (const std::optional<int> found = find_listed(line, known)) {
      if (seen.insert(*found).second) chosen.push_back(*found);
    } else {
      errors.add(fmt::format("{}: line {}: \"{:.200}\" is not annotated in {}", source.list.string(), number, line,
                             source.annotations.string()));
    }
  }
  if (chosen.empty()) reject("{}: the list names no annotated image", source.list.string());
  return chosen;
}

std::optional<std::string> add_object(ImageRecord& record, Object object) {
  if (record.objects.size() == kMaxObjectsInImage) {
    reject("the image has more than the limit of {} objects", kMaxObjectsInImage);
  }
  std::optional<std::string> cause;
  if (object.dropped || object.box.empty()) {
    cause = "the box has no width or no height";
  } else if (record.size != Size{} && clip(object.box, record.size).empty()) {
    cause = fmt::format("the box is outside the {}x{} image", record.size.width, record.size.height);
  }
  object.dropped = cause.has_value();
  record.objects.push_back(std::move(object));
  return cause;
}

}  // namespace cairn
