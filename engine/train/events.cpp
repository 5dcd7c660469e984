#include "engine/train/events.h"

#include <bit>
#include <chrono>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/io/console.h"

// A file is a series of TFRecords, each an Event of TensorBoard's event.proto. Both formats are little-endian.
namespace cairn {
namespace {

template <class T>
std::string raw_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(int number, int value) { return varint(number << 3) + varint(value); }
std::string field(int number, double value) { return varint(number << 3 | 1) + raw_bytes(value); }
std::string field(int number, float value) { return varint(number << 3 | 5) + raw_bytes(value); }
std::string field(int number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

// Appends the CRC-32C, masked as TFRecord has it.
std::string with_checksum(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78U;
  }
  return bytes + raw_bytes(std::rotr(~crc, 15) + 0xA282EAD8U);
}

// The numbers of the messages' fields.
enum EventField {
  event_wall_time = 1,
  event_step = 2,
  event_file_version = 3,
  event_summary = 5,
  event_session_log = 7
};
enum InnerField { session_status = 1, summary_value = 1, value_tag = 1, value_simple = 2 };
constexpr int kSessionStart = 1;

std::string event_record(int step, const std::string& content) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string event = field(event_wall_time, now.count()) + field(event_step, step) + content;
  return with_checksum(raw_bytes<std::uint64_t>(event.size())) + with_checksum(event);
}

std::string summary_of(const nlohmann::ordered_json& object, const std::string& prefix) {
  std::string values;
  for (const auto& [key, value] : object.items()) {
    if (key == "iteration" || key == "per_class") continue;
    const std::string tag = fmt::format("{}/{}", prefix, key);
    if (value.is_object()) values += summary_of(value, tag);
    if (value.is_number())
      values += field(summary_value, field(value_tag, tag) + field(value_simple, value.get<float>()));
  }
  return values;
}

// TensorBoard reads files in the order of their names.
fs::path event_file(const RunFolder& folder, int number) {
  return folder.events() / fmt::format("events.out.tfevents.{:010}", number);
}

// 0 where there is none.
int newest_event_file(const RunFolder& folder) {
  int newest = 0;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder.events(), absent)) {
    const std::string name = entry.path().filename();
    const int number = leading_integer(name.substr(name.rfind('.') + 1)).value_or(0);
    if (entry.path() == event_file(folder, number)) newest = std::max(newest, number);
  }
  return newest;
}

}  // namespace

void begin_events(const RunFolder& folder, int iteration) {
  write_file(event_file(folder, newest_event_file(folder) + 1),
             event_record(0, field(event_file_version, std::string("brain.Event:2"))) +
                 event_record(iteration + 1, field(event_session_log, field(session_status, kSessionStart))));
}

void append_events(const RunFolder& folder, const std::string& log_name, const nlohmann::ordered_json& line) {
  const int iteration = line["iteration"];
  if (newest_event_file(folder) == 0) begin_events(folder, iteration);  // someone has cleared them away
  append_line(event_file(folder, newest_event_file(folder)),
              event_record(iteration, field(event_summary, summary_of(line, log_name))));
}

}  // namespace cairn
