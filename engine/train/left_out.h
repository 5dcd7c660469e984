#pragma once

// An item that cannot be decoded is left out of the run from then on, whatever becomes of its file.

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "engine/io/file.h"

namespace cairn {

// One file of a task's data. Its size is recorded if it is left out, as the task may need it without the file.
struct Item {
  fs::path path;
  int width = 0;
  int height = 0;
};

// Calls `decode`, which throws an InputError for a damaged file. False where the item is, or is now, left out.
using ReadItem = std::function<bool(const Item& item, const std::function<void()>& decode)>;

struct DamagedItem {
  int iteration = 0;  // the first that goes without it
  std::string name;   // its path from the data's root
  int width = 0;
  int height = 0;
  std::string cause;
};
using Damages = std::vector<DamagedItem>;

void to_json(nlohmann::ordered_json& json, const DamagedItem& damage);
void from_json(const nlohmann::ordered_json& json, DamagedItem& damage);

// From a file with a line for each, which its user may have edited. Nothing if there is no file.
Damages read_damages(const fs::path& file);

// A few in a hundred.
inline std::size_t most_left_out(std::size_t items) { return std::max<std::size_t>(2, items * 3 / 100); }

// Any threads may use it.
class LeftOutItems {
 public:
  // Of the run's `items`, a few in a hundred may be left out.
  LeftOutItems(fs::path root, std::size_t items, double patience)
      : root_(std::move(root)), patience_(patience), most_(most_left_out(items)) {}

  // For this iteration. An item that is newly damaged is appended to `found`. It throws a StorageError where a file is
  // out of reach, and an InputError once too many are damaged.
  ReadItem reader(int iteration, Damages& found) const;
  bool contains(const fs::path& item, int iteration, const Damages& found = {}) const;
  // Repeats an action that reads items while their storage is away, for a while.
  void patiently(const std::function<void()>& action) const;

  // Throws an InputError if these would be too many to leave out.
  void require_few(const Damages& more) const;
  // Returns whether it was new.
  bool add(const DamagedItem& damage);

  std::function<bool()> give_up;  // waiting for storage; optional

 private:
  fs::path root_;
  double patience_;
  std::size_t most_;
  mutable std::mutex mutex_;
  std::map<std::string, int> since_;
};

}  // namespace cairn
