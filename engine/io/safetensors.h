#pragma once

// Tensor files in the safetensors format. Those written here carry a format version and a checksum in their metadata.

#include <cstdint>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/graph/tensor.h"
#include "engine/io/error.h"
#include "engine/io/file.h"

namespace cairn {

using Metadata = std::map<std::string, std::string>;

struct TensorView {
  std::string name;
  Shape shape;
  std::span<const float> values;
};

// Atomic. The same tensors and metadata give the same bytes, in whatever order they come.
void write_tensors(const fs::path& path, std::vector<TensorView> tensors, const Metadata& metadata = {});

// A file whose bytes are not those that were written.
class DamagedFile : public InputError {
 public:
  using InputError::InputError;
};

class TensorFile {
 public:
  struct Entry {
    std::string dtype;  // as the format spells it: "F32", "I64"
    Shape shape;
    std::uint64_t offset = 0;  // in the file
    std::uint64_t bytes = 0;
  };

  // Checks the header, and the checksum where there is one. A file that is missing, truncated, damaged or of a newer
  // format is an InputError.
  explicit TensorFile(fs::path path);

  const fs::path& path() const { return path_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  // Without the format version and the checksum.
  const Metadata& metadata() const { return metadata_; }

  // Converts from F32, F16, BF16 or F64. Another type, or a missing name, is an InputError.
  std::vector<float> floats(const std::string& name) const;

 private:
  void parse(const std::string& header, std::uint64_t file_size);
  void verify(const std::string& header, std::uint64_t file_size);
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;

  fs::path path_;
  mutable std::ifstream stream_;
  std::map<std::string, Entry> entries_;
  Metadata metadata_;
};

}  // namespace cairn
