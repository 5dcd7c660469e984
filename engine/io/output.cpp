#include "engine/io/output.h"

#include <algorithm>
#include <fstream>

#include <fcntl.h>
#include <unistd.h>

#include "engine/io/error.h"

namespace cairn {
namespace {

// It names a file that is open already, and whose other writers share its position.
bool is_descriptor(const fs::path& path) {
  std::error_code ignored;
  return fs::equivalent(path.parent_path(), "/proc/self/fd", ignored) && fs::is_symlink(path, ignored);
}

// Unlike fs::canonical, this follows a link whose target is not there yet.
fs::path follow_links(const fs::path& path) {
  constexpr int kMostLinks = 40;  // as in Linux
  fs::path target = path;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(target, ignored) && !is_descriptor(target); ++links) {
    if (links == kMostLinks) fail_on_storage(path, "write", {ELOOP, std::generic_category()});
    target = target.parent_path() / fs::read_symlink(target);
  }
  return target;
}

std::string read_part(std::ifstream& file, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

}  // namespace

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  return fs::is_fifo(status) || fs::is_character_file(status) || is_descriptor(follow_links(path));
}

void require_writable_folder(const fs::path& folder) {
  fs::path nearest = fs::absolute(folder);
  std::error_code ignored;
  while (!fs::exists(fs::symlink_status(nearest, ignored))) nearest = nearest.parent_path();
  if (!fs::is_directory(nearest, ignored)) {
    reject("{}: cannot write: {} is not a folder", folder.string(), nearest.string());
  }
  if (access(nearest.c_str(), W_OK | X_OK) != 0) fail_on_storage(folder, "write");
}

std::string read_head(const fs::path& path, std::size_t count) {
  std::ifstream file(path, std::ios::binary);
  return read_part(file, count);
}

std::string read_tail(const fs::path& path, std::size_t count) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  file.seekg(std::max<std::streamoff>(file.tellg() - static_cast<std::streamoff>(count), 0));
  return read_part(file, count);
}

Output::Output(const fs::path& path, const IsOwn& is_own) : target_(follow_links(path)) {
  if (is_stream(target_)) {
    if (!is_descriptor(target_) && access(target_.c_str(), W_OK) != 0) fail_on_storage(path, "write");
    return;
  }
  std::error_code error;
  const fs::file_status status = fs::status(target_, error);
  if (!fs::status_known(status)) fail_on_storage(path, "write", error);
  if (fs::is_directory(status) || !target_.has_filename()) reject("{}: cannot write: it is a folder", path.string());
  if (fs::exists(status) && !(fs::is_regular_file(status) && (fs::is_empty(target_) || (is_own && is_own(target_))))) {
    reject("{} exists, and would be overwritten{}: choose another place, or remove it", path.string(),
           is_own ? ", but is not known to be an earlier result of this command" : "");
  }
  require_writable_folder(fs::absolute(target_).parent_path());
}

void Output::write(std::string_view bytes) const {
  if (is_stream(target_)) {
    GrowingOutput(*this, bytes, "").finish();
  } else {
    write_file(target_, bytes);
  }
}

GrowingOutput::GrowingOutput(const Output& output, std::string_view opening, std::string_view closing)
    : path_(output.target_), closing_(closing), is_stream_(is_stream(path_)), end_(opening.size()) {
  if (!is_stream_) write_file(path_, std::string(opening) + closing_);
  descriptor_ = Descriptor(is_descriptor(path_) ? fcntl(std::stoi(path_.filename()), F_DUPFD_CLOEXEC, 0)
                                                : open(path_.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  if (*descriptor_ < 0 || (is_stream_ && !descriptor_.write(opening))) fail_on_storage(path_, "write");
}

void GrowingOutput::append(std::string_view bytes) {
  if (bytes.empty()) return;
  if (is_stream_ ? descriptor_.write(bytes) : put_at_end(bytes)) {
    end_ += bytes.size();
    return;
  }
  const std::error_code cause(errno, std::generic_category());
  // A full disk still has room for the closing, where it stood before.
  if (!is_stream_ && ftruncate(*descriptor_, end_ + closing_.size()) == 0) put_at_end("");
  fail_on_storage(path_, "write", cause);
}

void GrowingOutput::finish() {
  if (!(is_stream_ ? descriptor_.write(closing_) : fsync(*descriptor_) == 0)) fail_on_storage(path_, "write");
}

// One write covers the old closing and adds the new one.
bool GrowingOutput::put_at_end(std::string_view bytes) const {
  return lseek(*descriptor_, end_, SEEK_SET) >= 0 && descriptor_.write(std::string(bytes) + closing_);
}

}  // namespace cairn
