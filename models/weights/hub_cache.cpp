#include "models/weights/hub_cache.h"

#include <array>
#include <cstdio>
#include <fstream>
#include <memory>
#include <span>

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <unistd.h>

#include "engine/io/error.h"

namespace cairn {
namespace {

bool has_hash(const fs::path& path, const std::string& hash) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) return false;
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit(context.get(), is_sha1(hash) ? EVP_sha1() : EVP_sha256());
  if (is_sha1(hash)) {
    const std::string git_header = fmt::format("blob {}", size);
    EVP_DigestUpdate(context.get(), git_header.c_str(), git_header.size() + 1);
  }
  std::ifstream stream(path, std::ios::binary);
  for (std::string chunk(1 << 20, '\0'); stream;) {
    stream.read(chunk.data(), std::ssize(chunk));
    EVP_DigestUpdate(context.get(), chunk.data(), stream.gcount());
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal(context.get(), digest.data(), &length);
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(length), "")) == hash;
}

void make_folder_for(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) fail_on_storage(path, "write", error);
}

// The lock that huggingface_hub takes. It only saves traffic, so a file system without locks goes without.
Descriptor lock_download(const fs::path& path, const HubFile& file) {
  make_folder_for(path);
  Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (flock(*lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return lock;
  fmt::print(stderr, "waiting for another process to download {} of {}\n", file.name, file.repository);
  TEMP_FAILURE_RETRY(flock(*lock, LOCK_EX));
  return lock;
}

}  // namespace

HubCache::HubCache(const HubSettings& settings, const std::string& repository)
    : settings_(settings),
      folder_(settings.cache / ("models--" + std::string(repository).replace(repository.find('/'), 1, "--"))) {}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  const std::string commit = is_sha1(revision) ? revision : first_word(folder_ / "refs" / revision);
  return is_sha1(commit) ? std::optional(commit) : std::nullopt;
}

void HubCache::record_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) write_file(folder_ / "refs" / revision, commit);
}

bool HubCache::holds(const std::string& commit, const std::string& name) const {
  const fs::path path = snapshot(commit) / name;
  if (!fs::exists(path)) return false;
  // A cache that was copied without its links no longer says what the hash was.
  const std::string hash = fs::is_symlink(path) ? fs::read_symlink(path).filename() : "";
  return (!is_sha1(hash) && !is_sha256(hash)) || has_hash(path, hash);
}

bool HubCache::is_known_missing(const std::string& commit, const std::string& name) const {
  return fs::exists(folder_ / ".no_exist" / commit / name);
}

void HubCache::record_missing(const std::string& commit, const std::string& name) const {
  write_file(folder_ / ".no_exist" / commit / name, "");
}

void HubCache::add(const HubFile& file) const {
  const Descriptor lock = lock_download(settings_.cache / ".locks" / folder_.filename() / (file.hash + ".lock"), file);
  const fs::path path = snapshot(file.revision) / file.name;
  if (has_hash(path, file.hash)) return;
  const fs::path blob = folder_ / "blobs" / file.hash;
  download(file, blob);

  make_folder_for(path);
  const fs::path target = fs::path("../../blobs") / file.hash;
  std::error_code error;
  if (fs::exists(fs::symlink_status(path)) && fs::read_symlink(path, error) != target) fs::remove(path);
  fs::create_symlink(target, path, error);
  if (error && error != std::errc::file_exists) fs::rename(blob, path);  // a file system without links
}

void HubCache::download(const HubFile& file, const fs::path& blob) const {
  constexpr int kTries = 3;
  const fs::path partial = blob.string() + ".incomplete";
  make_folder_for(blob);
  for (int tries = 0; !has_hash(blob, file.hash); ++tries) {
    if (tries == kTries) {
      reject("cannot download {} of {} from {}: {} times, what arrived did not have the hub's checksum, {}", file.name,
             file.repository, settings_.endpoint, kTries, file.hash);
    }
    fmt::print(stderr, "downloading {} of {} to {}\n", file.name, file.repository, folder_.string());
    download_rest(settings_, file, partial);
    // Without locks, `partial` may become another's new download at any moment, so it is checked under a name of ours.
    const TemporaryFolder own(blob.parent_path());
    const fs::path arrived = own.path() / partial.filename();
    std::error_code error;
    fs::rename(partial, arrived, error);
    if (error == std::errc::no_such_file_or_directory) continue;
    if (error) fail_on_storage(blob, "write", error);
    if (has_hash(arrived, file.hash)) return fs::rename(arrived, blob);
    fmt::print(stderr, "{} of {} arrived damaged\n", file.name, file.repository);
  }
}

}  // namespace cairn
