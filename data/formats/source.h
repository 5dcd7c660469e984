#pragma once

#include <mutex>
#include <optional>
#include <ranges>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "data/formats/format.h"

// What the readers of all formats share.
namespace cairn {

// The names in a folder, sorted, without hidden ones.
std::vector<fs::path> list_folder(const fs::path& folder);
// The same for the files below it too, as paths from it. Links are followed, each to one visit.
std::vector<std::string> list_tree(const fs::path& folder, const std::vector<fs::path>& skipped = {});

// Finds images by the names that annotations give them, on any threads.
class ImageFolder {
 public:
  explicit ImageFolder(const Source& source);

  // The longest end of `name` that is in the folder, else `name` if absolute, else as find_stem() does.
  std::optional<fs::path> find(const fs::path& name) const;
  // "day1/a" is day1/a.jpg, in any spelling of the name. It is a.jpg only if no images are in day1. Where the folder
  // itself holds none, it may lie deeper, as 2024/day1/a.jpg. A name that fits two images is refused.
  std::optional<fs::path> find_stem(const std::string& stem) const { return find_alike(stem, ""); }

  // The paths from the folder of all the images in and below it, in no order.
  std::vector<std::string> names() const;

  // Sets the record's path and size from the image, which must have any size that the record states. If the image is
  // damaged, it sets the record's `damage`.
  void attach(ImageRecord& record, const fs::path& image) const;
  // Sets the `damage` of a record whose image was not found.
  void miss(ImageRecord& record, const fs::path& name) const;

 private:
  struct Index {
    std::unordered_multimap<std::string, std::string> paths;  // by their file_key(), without the extension
    std::unordered_multimap<std::string, std::string> ends;   // by the shorter ends of that
    std::unordered_set<std::string> folders;                  // the keys of those that hold images
  };

  const Index& index() const;
  std::optional<fs::path> find_alike(const std::string& stem, const std::string& extension) const;
  bool holds(const fs::path& image) const;
  std::optional<Size> remembered_size(const fs::path& image) const;

  fs::path folder_;
  std::map<fs::path, Size> remembered_;
  mutable std::once_flag is_indexed_;
  mutable Index index_;
};

// Refuses an image that two records reached by different names: one of them would get the wrong pixels.
void check_distinct_images(const std::vector<ImageRecord>& records, const std::vector<std::string>& names,
                           const fs::path& annotations, Errors& errors);

// Calls visit(line, its number from 1) for each line of a list that is not blank.
void for_each_listed(const fs::path& list, const std::function<void(std::string_view, int)>& visit);

// The value of a name that several images have.
inline constexpr int kAmbiguous = -1;

// Adds each record's name(record) to `known`, unless an earlier call has.
template <class Records, class Name>
void add_list_names(std::unordered_map<std::string, int>& known, const Records& records, const Name& name) {
  std::unordered_map<std::string, int> added;
  for (int i = 0; i < std::ssize(records); ++i) {
    if (const auto [first, is_new] = added.try_emplace(name(records[i]), i); !is_new) first->second = kAmbiguous;
  }
  known.merge(added);
}

// The values of the names in a list of images, in its order and once each. Unknown and ambiguous names are errors.
std::vector<int> read_image_list(const Source& source, const std::unordered_map<std::string, int>& known,
                                 Errors& errors);

// A size as annotations state it. It is Size{} where a side is a placeholder, such as -1.
Size stated_size(std::optional<double> width, std::optional<double> height);

// Gives an object the box between two corners, in whichever direction it was dragged.
void set_corners(Object& object, const Rect& corners);
// Gives an object these polygons as its mask, and the upright box around them.
void set_polygons(Object& object, std::vector<Polygon> polygons);
// The same for a box that is turned clockwise about its centre.
void set_turned_box(Object& object, const Rect& box, double degrees);

// A polygon that touches the ellipse's upright box on each side.
Polygon ellipse_outline(double x, double y, double radius_x, double radius_y);

// Marks an object that cannot be trained on, and returns the cause.
std::optional<std::string> drop_if_unusable(Object& object, Size image);
// Refuses more objects than one image may have.
void require_few_objects(std::size_t count);
// Does both, as it adds an object to its image.
std::optional<std::string> add_object(ImageRecord& record, Object object);

// The last step of reading any source. A few damaged images and malformed objects are left out, and more are errors.
void settle_source(Dataset& part, const Source& source, Errors& errors);

}  // namespace cairn
