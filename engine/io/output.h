#pragma once

// The one way in which a command writes a result to a path that its user chose.

#include <functional>
#include <string>
#include <string_view>

#include "engine/io/file.h"

namespace cairn {

// A FIFO, a device such as /dev/null, or an open descriptor such as /dev/stdout.
bool is_stream(const fs::path& path);

// Refuses a path that is no folder and cannot become one, and a folder that cannot be written.
void require_writable_folder(const fs::path& folder);

// The first or last `count` bytes of a file, or all of a shorter one. Empty where it cannot be read.
std::string read_head(const fs::path& path, std::size_t count);
std::string read_tail(const fs::path& path, std::size_t count);

// A place for a result. A command makes each of them before its work starts, so that a refusal costs nothing.
class Output {
 public:
  // Whether a file is an earlier result of the same command. Only its content can tell: names and folders are reused.
  using IsOwn = std::function<bool(const fs::path&)>;

  // Changes nothing. Refuses all but a free name, a stream, an empty file and a file that `is_own`. A link is judged
  // by its target, and written through.
  explicit Output(const fs::path& path, const IsOwn& is_own = {});

  // A file appears whole or not at all.
  void write(std::string_view bytes) const;

 private:
  friend class GrowingOutput;

  fs::path target_;
};

// A result that is written as it is found. A file is whole after each append(), however the process then ends.
class GrowingOutput {
 public:
  // Replaces the earlier result at once. `closing` follows all that is appended.
  GrowingOutput(const Output& output, std::string_view opening, std::string_view closing);

  // If it fails, a file is as it was.
  void append(std::string_view bytes);
  // Syncs a file, or gives a stream its closing.
  void finish();

 private:
  bool put_at_end(std::string_view bytes) const;

  fs::path path_;
  std::string closing_;
  bool is_stream_;
  std::size_t end_;  // where the closing starts
  Descriptor descriptor_;
};

}  // namespace cairn
