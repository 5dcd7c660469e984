#include "engine/file.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>

#include <fcntl.h>
#include <unistd.h>

#include "engine/error.h"

namespace cairn {

std::string read_file(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) reject("{}: cannot read: {}", path.string(), error.message());
  std::string bytes(size, '\0');
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file || std::fread(bytes.data(), 1, size, file.get()) != size) {
    reject("{}: cannot read: {}", path.string(), std::strerror(errno));
  }
  return bytes;
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  path_ = fs::absolute(path_);
  partial_ = fmt::format("{}.{}{}", path_.string(), getpid(), kSuffix);
  std::error_code error;
  fs::create_directories(path_.parent_path(), error);
  if (error) reject("{}: cannot write: {}", path_.string(), error.message());
  descriptor_ = open(partial_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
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
  if (!succeeded) reject("{}: cannot write: {}", path_.string(), std::strerror(errno));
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
  if (mkdtemp(pattern.data()) == nullptr) reject("{}: cannot write: {}", parent.string(), std::strerror(errno));
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace cairn
