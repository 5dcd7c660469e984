#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace cairn {

namespace fs = std::filesystem;

// Throws an InputError that names the file and the cause.
std::string read_file(const fs::path& path);

// A file that appears whole or not at all: it is written beside its place, synced and renamed.
class AtomicFile {
 public:
  static constexpr std::string_view kSuffix = ".partial";  // ends the name until commit()

  explicit AtomicFile(fs::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  void check(bool succeeded) const;

  fs::path path_;
  fs::path partial_;
  int descriptor_ = -1;
};

// Writes atomically, and makes missing folders.
void write_file(const fs::path& path, std::string_view bytes);

}  // namespace cairn
