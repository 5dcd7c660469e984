#pragma once

// An image that cannot be decoded is left out of the run from then on, whatever becomes of its file.

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "data/dataset.h"
#include "data/image/image.h"
#include "tools/config/config.h"

namespace cairn {

struct DamagedImage {
  int iteration = 0;  // the first that goes without it
  std::string image;  // from data.root, so that the data can move
  Size size;          // that it had
  std::string cause;
};
using Damages = std::vector<DamagedImage>;

void to_json(nlohmann::ordered_json& json, const DamagedImage& damage);
void from_json(const nlohmann::ordered_json& json, DamagedImage& damage);

// From a file with a line for each, which its user may have edited. Nothing if there is no file.
Damages read_damages(const fs::path& file);

// Reads a run's images, on any threads.
class ImageReader {
 public:
  // `images` is how many the run has, of which a few in a hundred may be left out.
  ImageReader(const Config& config, std::size_t images);

  // Nothing for one that is left out at this iteration. One that is newly damaged is appended to `found`. Throws a
  // StorageError where its file is out of reach, and an InputError once too many are damaged.
  std::optional<Image> read(const ImageRecord& record, int iteration, Damages& found) const;
  bool is_left_out(const ImageRecord& record, int iteration, const Damages& found = {}) const;
  // Repeats an action that reads images while their storage is away, for a while.
  void patiently(const std::function<void()>& action) const;

  // Throws an InputError if these would be too many to leave out.
  void require_few(const Damages& more) const;
  // Returns whether it was new.
  bool leave_out(const DamagedImage& damage);

  std::function<bool()> give_up;  // waiting for storage; optional

 private:
  std::string name_of(const ImageRecord& record) const { return record.path.lexically_proximate(root_); }

  fs::path root_;
  ChannelOrder order_;
  double patience_;
  std::size_t most_;
  mutable std::mutex mutex_;
  std::map<std::string, int> since_;
};

}  // namespace cairn
