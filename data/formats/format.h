#pragma once

#include <array>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>

#include "data/dataset.h"
#include "data/errors.h"

namespace cairn {

enum class Split { unnamed, train, trainval, val, test };

// By the last word of the path that names one: "val2017" does, and "valves" does not.
Split split_named_by(const fs::path& path);

struct Candidate {
  Split split = Split::unnamed;
  Source source;                // its `images`, unless it has them, are found from the names
  std::vector<fs::path> names;  // of its images, or of a sample of them
  enum Priority { wanted, usual, last_resort } priority = usual;
  fs::path stated_folder;        // where the annotations say that the images were
  bool holds_namesakes = false;  // pictures among the annotations have the names of its images
};

// The files below `root`, and the sources that the formats find among them. Paths are relative to `root`.
struct Search {
  static constexpr std::size_t kSample = 200;  // of a source's files, which tell enough about it
  fs::path root;
  std::string_view wanted;  // COCO files whose annotations have this field come before all others
  std::map<fs::path, std::map<std::string, std::vector<fs::path>>> files;  // names, by folder and then by ".xml"
  std::unordered_multimap<std::string, std::string> images;                // by the file_key() of their stems
  std::set<fs::path> image_folders;
  std::vector<Candidate> found;
  Errors errors;

  std::span<const fs::path> in(const fs::path& folder, std::string_view extension) const;
};

// A way to store annotations.
struct Format {
  std::string_view name;
  std::string_view boxes;  // how it states them, for a message about boxes that seem to be stated otherwise
  bool (*recognise)(const fs::path& annotations);            // whether it is the one to read them, or to refuse them
  void (*discover)(Search& search, const fs::path& folder);  // offers the sources that it sees there
  Dataset (*read)(const Source& source, Errors& errors);     // two of the classes may have the same name
  fs::path (*annotation_file)(const Source& source, const ImageRecord& image);
};

// The first to recognise a source reads it. Among candidates of one priority, `init` takes the first format's.
extern const Format kCoco, kVoc, kLabelMe, kYolo, kLabelImages;
inline constexpr std::array kFormats = {&kCoco, &kVoc, &kLabelMe, &kYolo, &kLabelImages};

const Format& format_of(const Source& source);

// Reads one source and checks its images.
Dataset read_source(const Source& source, Errors& errors);

// Reads the sources, checks their images and joins them. Whatever must be mended is listed in one InputError.
Dataset load_dataset(const std::vector<Source>& sources, const std::vector<std::string>& classes = {});

struct Data {
  Dataset train;
  std::optional<Dataset> val;  // with the classes of `train`
};

// The same for both splits.
Data load_data(const DataOptions& options);

struct Splits {
  std::vector<Source> train;
  std::vector<Source> val;       // empty where the folder has no such split
  std::vector<fs::path> unused;  // other annotations and lists
};

// Finds the annotations below `folder`, their images, and their splits, which their names tell.
Splits discover_data(const fs::path& folder, std::string_view wanted = {});

}  // namespace cairn
