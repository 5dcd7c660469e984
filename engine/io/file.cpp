#include "engine/io/file.h"

#include <algorithm>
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

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(number_, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

std::string random_token() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}", entropy(), entropy());
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  path_ = fs::absolute(path_);
  // A long name loses its start, to leave room for the rest.
  constexpr std::size_t kLongestName = 200;
  const std::string name = path_.filename();
  partial_ =
      path_.parent_path() /
      fmt::format("{}.{}{}", name.substr(name.size() - std::min(name.size(), kLongestName)), random_token(), kSuffix);
  std::error_code error;
  fs::create_directories(path_.parent_path(), error);
  if (error) fail_on_storage(path_, "write", error);
  descriptor_ = Descriptor(open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  check(*descriptor_ >= 0);
}

AtomicFile::~AtomicFile() { unlink(partial_.c_str()); }

void AtomicFile::write(std::string_view bytes) { check(descriptor_.write(bytes)); }

void AtomicFile::commit() {
  check(fsync(*descriptor_) == 0 && std::rename(partial_.c_str(), path_.c_str()) == 0);
  // The new name survives a power cut only once the folder is synced too. Some file systems cannot do that.
  fsync(*Descriptor(open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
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
