#pragma once

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>

namespace cairn {

namespace fs = std::filesystem;

// Throws a StorageError that names the file and the cause, as all the functions here do when they fail.
[[noreturn]] void fail_on_storage(const fs::path& path, std::string_view verb,
                                  std::error_code cause = {errno, std::generic_category()});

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

// Empty where the file cannot be read.
std::string first_word(const fs::path& path);

// A fresh folder below `parent`, which goes with all that it holds when this does.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace cairn
