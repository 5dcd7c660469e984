#include "engine/io/file.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <memory>
#include <random>

#include <fcntl.h>
#include <unistd.h>

#include "engine/io/error.h"

namespace cairn {

void fail_on_storage(const fs::path& path, std::string_view verb, std::error_code cause) {
  throw StorageError(fmt::format("{}: cannot {}: {}", path.string(), verb, cause.message()));
}

std::string read_file(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) fail_on_storage(path, "read", error);
  std::string bytes(size, '\0');
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file || std::fread(bytes.data(), 1, size, file.get()) != size) fail_on_storage(path, "read");
  return bytes;
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  path_ = fs::absolute(path_);
  // Containers that share a folder can share a PID too. A long name loses its start, to leave room for the rest.
  constexpr std::size_t kLongestName = 200;
  const std::string name = path_.filename();
  std::random_device random;
  partial_ = path_.parent_path() / fmt::format("{}.{:08x}{:08x}{}",
                                               name.substr(name.size() - std::min(name.size(), kLongestName)), random(),
                                               random(), kSuffix);
  std::error_code error;
  fs::create_directories(path_.parent_path(), error);
  if (error) fail_on_storage(path_, "write", error);
  descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  check(descriptor_ >= 0);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  unlink(partial_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    check(written >= 0);
    bytes.remove_prefix(written);
  }
}

void AtomicFile::commit() {
  check(fsync(descriptor_) == 0 && std::rename(partial_.c_str(), path_.c_str()) == 0);
  // The new name survives a power cut only once the folder is synced too. Some file systems cannot do that.
  const int folder = open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  fsync(folder);
  close(folder);
}

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail_on_storage(path_, "write");
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

std::string first_word(const fs::path& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  std::string pattern = parent / "cairn-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail_on_storage(parent, "write");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace cairn
