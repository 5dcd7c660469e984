#include "engine/io/safetensors.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>

#include <nlohmann/json.hpp>
#include <xxhash.h>

#include "engine/graph/floats.h"

// A file is the header's length in 8 bytes, the header in JSON, and the tensors back to back. Ours begin their header
// with the checksum, which covers every byte after its own digits.
namespace cairn {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kChecksumKey = "cairn.checksum";
constexpr const char* kFormatKey = "cairn.format";
constexpr const char* kFormat = "1";
constexpr std::uint64_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeaderBytes = 16 << 20;

class Checksum {
 public:
  static constexpr std::size_t kDigits = 16;

  Checksum() { XXH3_64bits_reset(state_.get()); }
  void add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }
  std::string digits() const { return fmt::format("{:016x}", XXH3_64bits_digest(state_.get())); }

 private:
  std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state_{XXH3_createState(), XXH3_freeState};
};

template <class T>
std::string_view chars_of(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

// The bytes of one element, or 0 for a type that floats() does not convert.
std::uint64_t float_width(std::string_view dtype) {
  if (dtype == "F16" || dtype == "BF16") return 2;
  if (dtype == "F32") return 4;
  return dtype == "F64" ? 8 : 0;
}

float from_half(std::uint16_t bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

Shape whole_numbers(const nlohmann::json& list) {
  Shape numbers;
  for (const auto& number : list.get_ref<const nlohmann::json::array_t&>()) {
    if (!number.is_number_unsigned() || number.get<Index>() < 0) throw std::out_of_range("a size is out of range");
    numbers.push_back(number.get<Index>());
  }
  return numbers;
}

TensorFile::Entry parse_entry(const nlohmann::json& json, std::uint64_t data_start) {
  const Shape range = whole_numbers(json.at("data_offsets"));
  if (range.size() != 2 || range[0] > range[1]) throw std::out_of_range("its offsets are not a range");
  TensorFile::Entry entry{json.at("dtype").get<std::string>(), whole_numbers(json.at("shape")), data_start + range[0],
                          static_cast<std::uint64_t>(range[1] - range[0])};
  std::uint64_t bytes = float_width(entry.dtype);
  for (const Index length : entry.shape) {
    if (__builtin_mul_overflow(bytes, length, &bytes)) throw std::out_of_range("its shape is too large");
  }
  if (float_width(entry.dtype) != 0 && bytes != entry.bytes) throw std::out_of_range("its shape and offsets disagree");
  return entry;
}

[[noreturn]] void reject_damaged(const fs::path& path, std::string_view cause) {
  throw DamagedFile(fmt::format("{}: {}", path.string(), cause));
}

}  // namespace

void write_tensors(const fs::path& path, std::vector<TensorView> tensors, const Metadata& metadata) {
  std::ranges::sort(tensors, {}, &TensorView::name);
  nlohmann::ordered_json json;
  json[kMetadataKey] = {{kChecksumKey, std::string(Checksum::kDigits, '0')}, {kFormatKey, kFormat}};
  for (const auto& [key, value] : metadata) json[kMetadataKey][key] = value;
  std::uint64_t offset = 0;
  for (const TensorView& tensor : tensors) {
    if (json.contains(tensor.name) || element_count(tensor.shape) != std::ssize(tensor.values)) {
      throw std::logic_error(tensor.name + " is given twice, or does not fill its shape");
    }
    const std::uint64_t end = offset + tensor.values.size_bytes();
    json[tensor.name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string header = json.dump();
  header.resize(round_up(header.size(), kLengthBytes), ' ');

  const std::size_t digits = header.find(std::string(Checksum::kDigits, '0'));
  Checksum checksum;
  checksum.add(std::string_view(header).substr(digits + Checksum::kDigits));
  for (const TensorView& tensor : tensors) checksum.add(chars_of(tensor.values));
  header.replace(digits, Checksum::kDigits, checksum.digits());

  AtomicFile file(path);
  const std::uint64_t length = header.size();
  file.write(chars_of(std::span(&length, 1)));
  file.write(header);
  for (const TensorView& tensor : tensors) file.write(chars_of(tensor.values));
  file.commit();
}

TensorFile::TensorFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(path_, error);
  if (error) reject("{}: cannot read: {}", path_.string(), error.message());
  stream_.open(path_, std::ios::binary);
  if (!stream_) reject("{}: cannot read: {}", path_.string(), std::strerror(errno));

  std::uint64_t length = kMaxHeaderBytes;
  if (size >= kLengthBytes) read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > kMaxHeaderBytes || kLengthBytes + length > size)
    reject_damaged(path_, "not a safetensors file, or truncated in its header");
  std::string header(length, '\0');
  read(kLengthBytes, std::as_writable_bytes(std::span(header)));
  parse(header, size);
  verify(header, size);
}

void TensorFile::parse(const std::string& header, std::uint64_t file_size) {
  const auto json = nlohmann::json::parse(header, nullptr, false);
  if (!json.is_object()) reject_damaged(path_, "not a safetensors file, or damaged: its header is not JSON");

  std::uint64_t end = kLengthBytes + header.size();
  std::vector<std::pair<std::uint64_t, std::uint64_t>> places;
  for (const auto& [name, value] : json.items()) {
    try {
      if (name != kMetadataKey) {
        const Entry& entry = entries_[name] = parse_entry(value, end);
        places.emplace_back(entry.offset, entry.bytes);
      } else if (!value.is_null()) {
        metadata_ = value.get<Metadata>();
      }
    } catch (const std::exception& cause) {
      reject_damaged(path_, fmt::format("damaged: the header's entry for {} is unsound: {}", name, cause.what()));
    }
  }

  std::ranges::sort(places);
  for (const auto& [offset, bytes] : places) {
    if (offset != end)
      reject_damaged(path_, fmt::format("damaged: its tensors overlap or leave a gap at byte {}", end));
    end += bytes;
  }
  if (end != file_size) {
    reject_damaged(path_, fmt::format("{}: it has {} bytes, and its header describes {}",
                                      end > file_size ? "truncated" : "damaged", file_size, end));
  }
}

void TensorFile::verify(const std::string& header, std::uint64_t file_size) {
  // Either key marks a file as ours, so that damage to one does not turn the check off.
  const auto format = metadata_.extract(kFormatKey);
  const auto expected = metadata_.extract(kChecksumKey);
  if (!format && !expected) return;
  const auto require_format = [&] {
    if (format && format.mapped() != kFormat) {
      reject("{}: it has format {}, and this version of Cairn reads format {}", path_.string(), format.mapped(),
             kFormat);
    }
  };
  // Where there is a checksum it comes first, so that a damaged version is not taken for a newer one.
  if (!expected) require_format();

  const std::size_t digits = expected ? header.find(expected.mapped()) : std::string::npos;
  if (digits == std::string::npos) reject_damaged(path_, "damaged: its checksum is missing");
  Checksum checksum;
  std::vector<std::byte> block(1 << 20);
  for (std::uint64_t at = kLengthBytes + digits + Checksum::kDigits; at < file_size; at += block.size()) {
    block.resize(std::min<std::uint64_t>(block.size(), file_size - at));
    read(at, block);
    checksum.add(chars_of(std::span(block)));
  }
  if (checksum.digits() != expected.mapped()) reject_damaged(path_, "damaged: its checksum does not match");
  require_format();
}

void TensorFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (!stream_.seekg(offset).read(reinterpret_cast<char*>(bytes.data()), bytes.size())) {
    reject("{}: cannot read {} bytes at byte {}", path_.string(), bytes.size(), offset);
  }
}

std::vector<float> TensorFile::floats(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) reject("{}: it has no tensor {}", path_.string(), name);
  const Entry& entry = found->second;
  const std::uint64_t width = float_width(entry.dtype);
  if (width == 0) reject("{}: {} is {}, not F32, F16, BF16 or F64", path_.string(), name, entry.dtype);

  std::vector<float> values(entry.bytes / width);
  if (entry.dtype == "F32") {
    read(entry.offset, std::as_writable_bytes(std::span(values)));
  } else if (entry.dtype == "F64") {
    std::vector<double> wide(values.size());
    read(entry.offset, std::as_writable_bytes(std::span(wide)));
    std::ranges::copy(wide, values.begin());
  } else {
    std::vector<std::uint16_t> halves(values.size());
    read(entry.offset, std::as_writable_bytes(std::span(halves)));
    std::ranges::transform(halves, values.begin(), entry.dtype == "F16" ? from_half : from_bf16);
  }
  return values;
}

}  // namespace cairn
