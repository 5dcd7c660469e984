#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "data/geometry.h"
#include "data/mask.h"
#include "data/skeleton.h"
#include "engine/io/file.h"

namespace cairn {

struct Source {
  fs::path annotations;  // a file or a folder, in one of data/formats
  fs::path images;       // a folder; empty to read the annotations alone, which is enough for scoring
  fs::path list;         // optional: the images to use, one a line
  // Images that count as there with these sizes, whatever has become of their files. Their paths are normal.
  std::map<fs::path, Size> remembered;
  // Optional: the list of the other split, if the two divide this source. Images that neither names are new, and are
  // divided too.
  fs::path other_list;
  bool is_val = false;
  std::vector<fs::path> nested;  // folders inside `annotations` that are sources of their own
  // For a run that has begun: the names of the images that it began with, in their order.
  std::shared_ptr<const std::vector<std::string>> begun_with;
  bool is_literal = false;  // nothing is mended and no subfolder is read, for a run that began so
  fs::path names;           // optional: the file that names YOLO's classes and keypoints
};

struct DataOptions {
  fs::path root;
  std::vector<Source> train;
  std::vector<Source> val;
  std::vector<std::string> classes;
  bool skip_empty = false;
};

// An image's or a category's id as its file gives it. 7 and "7" are the same id.
struct Id {
  std::string text;
  bool is_number = false;
};

// Numbers by value, then strings.
bool operator<(const Id& a, const Id& b);

using Mask = std::variant<std::monostate, std::vector<Polygon>, Rle>;

// Of a mask that is there.
Rect box_around(const Mask& mask);

// DensePose's annotation of an object, on a square of kSide pixels that is stretched over its box.
struct DensePoseTarget {
  static constexpr int kSide = 256;
  static constexpr int kLabels = 25;  // the background and 24 parts

  struct Sample {
    float x;
    float y;
    float u;
    float v;
    int part;
  };

  std::vector<Sample> samples;
  std::vector<Rle> masks;  // their union is the body
};

// How an object's box differs from the one that its file states.
enum class Mend : std::uint8_t { none, reversed, turned };

// As annotated: the box is not clipped, and objects that training cannot use are kept for scoring.
struct Object {
  Rect box;
  double area = 0;
  Mask mask;
  int label = 0;  // an index into Dataset::classes
  bool crowd = false;
  bool difficult = false;  // or marked to be ignored
  bool dropped = false;    // the box is empty or outside the image
  Mend mend = Mend::none;
  std::vector<Keypoint> keypoints;
  std::shared_ptr<const DensePoseTarget> densepose;

  bool has_keypoints() const { return std::ranges::any_of(keypoints, &Keypoint::is_labelled); }
  bool has_mask() const { return !std::holds_alternative<std::monostate>(mask); }
  bool trainable() const { return !crowd && !dropped; }
};

// Of its mask, or else of its box.
double measure_area(const Object& object);

struct ImageRecord {
  fs::path path;
  Size size;  // after EXIF rotation
  Id id;      // in VOC, the XML file's path from its source, without the extension
  std::vector<Object> objects;
  int source = 0;                   // an index
  std::string name;                 // the path from its source's `images`
  std::string damage;               // why the file is of no use; such an image is in no data set that has been loaded
  bool is_turned_on_trust = false;  // by an EXIF orientation that no stated size confirms
};

// Something in the annotations that is left out, and does not stop a run.
struct Problem {
  fs::path file;
  std::string object;  // "object 3 (RBC)", "annotation 17 of a.jpg"
  std::string cause;
  bool is_malformed = false;  // a few such objects are left out, but many are errors
  std::string image;          // its id, where the file has several
};

std::string describe(const Problem& problem);
// A line that starts with `kind` for each of the first `most`, and one that counts the rest.
std::vector<std::string> describe(std::string_view kind, const std::vector<Problem>& problems, std::size_t most);

struct Dataset {
  std::vector<std::string> classes;
  // For each class, the COCO categories of that name; results use the first. Where no source has
  // ids, the classes count from 1. A class that no source declares has none.
  std::vector<std::vector<Id>> category_ids;
  std::vector<ImageRecord> images;
  std::vector<Problem> problems;
  std::vector<fs::path> broken_images;       // that were left out
  std::map<std::string, int> other_classes;  // the objects that were left out, by name
  bool is_voc = false;                       // every source is
  bool has_masks = false;
  bool is_listed = false;  // a list chose its images
  bool has_keypoints = false;
  bool has_densepose = false;
  std::vector<Skeleton> skeletons;  // of each COCO category that is used
};

// Joins the sources' data by class name. With no `classes`, they are COCO's categories in id order or VOC's names
// sorted. Otherwise objects of other names are left out, with one problem for each such name.
Dataset join_datasets(std::vector<Dataset> parts, const std::vector<Source>& sources,
                      const std::vector<std::string>& classes = {});

// A hash of the annotations that training sees. Moving the data to another folder does not change it.
std::uint64_t fingerprint(const Dataset& dataset);

}  // namespace cairn
