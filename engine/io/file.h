#pragma once

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace cairn {

namespace fs = std::filesystem;

// Throws a StorageError that names the file and the cause, as all the functions here do when they fail.
[[noreturn]] void fail_on_storage(const fs::path& path, std::string_view verb,
                                  std::error_code cause = {errno, std::generic_category()});

std::string read_file(const fs::path& path);

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int operator*() const { return number_; }
  // All of them. On a failure, errno says why.
  bool write(std::string_view bytes) const;

 private:
  int number_;
};

// 16 hexadecimal digits that no other process has, not even one in another container with the same PID.
std::string random_token();

// A file that appears whole or not at all: it is written beside its place, synced and renamed.
class AtomicFile {
 public:
  static constexpr std::string_view kSuffix = ".partial";  // ends the name until commit()

  explicit AtomicFile(fs::path path);
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  void check(bool succeeded) const;

  fs::path path_;
  fs::path partial_;
  Descriptor descriptor_;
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
