#pragma once

#include <optional>

#include "data/formats/format.h"

// What the readers of all formats share.
namespace cairn {

// The names in a folder, sorted, without hidden ones.
std::vector<fs::path> list_folder(const fs::path& folder);

// Finds images by the names that annotations give them.
class ImageFolder {
 public:
  explicit ImageFolder(const Source& source);

  // The longest end of `name` that is in the folder, else `name` if absolute, else its stem with another extension.
  std::optional<fs::path> find(const fs::path& name) const;
  std::optional<fs::path> find_stem(const std::string& stem) const;
  // Sets the record's path and size from the image, which must have any size that the record states.
  void attach(ImageRecord& record, const fs::path& image) const;

 private:
  bool holds(const fs::path& image) const;
  std::optional<Size> remembered_size(const fs::path& image) const;

  fs::path folder_;
  std::map<fs::path, Size> remembered_;
  std::unordered_multimap<std::string, std::string> names_by_stem_;
};

// Refuses an image that two records reached by different names: one of them would get the wrong pixels.
void check_distinct_images(const std::vector<ImageRecord>& records, const std::vector<std::string>& names,
                           const fs::path& annotations, Errors& errors);

// The values of the names in a list of images, in its order and once each. Unknown names are errors.
std::vector<int> read_image_list(const Source& source, const std::unordered_map<std::string, int>& known,
                                 Errors& errors);

// Adds an object to its image. Where it is dropped, returns the cause.
std::optional<std::string> add_object(ImageRecord& record, Object object);

}  // namespace cairn
