#include "engine/io/safetensors.h"

#include <cmath>
#include <cstring>

#include "tests/support/files.h"

namespace cairn::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string tensor_file_bytes(const std::string& header, const std::string& data = "") {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

class Safetensors : public testing::Test {
 protected:
  void write_sample() const {
    write_tensors(path_, {{"b", {2, 1}, matrix_}, {"a", {}, scalar_}, {"none", {0, 3}, {}}}, {{"note", "é \"q\"\n"}});
  }
  TensorFile open(const std::string& bytes) const {
    std::ofstream(path_, std::ios::binary) << bytes;
    return TensorFile(path_);
  }

  TempFolder folder_;
  fs::path path_ = folder_ / "tensors.safetensors";
  std::vector<float> matrix_{1, -2};
  std::vector<float> scalar_{0.5};
};

TEST_F(Safetensors, WritesThePublishedLayout) {
  write_sample();
  const std::string bytes = read_file(path_);
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  EXPECT_EQ(length % 8, 0);
  EXPECT_THAT(bytes.substr(8, length),
              testing::HasSubstr(R"("b":{"dtype":"F32","shape":[2,1],"data_offsets":[4,12]})"));
  EXPECT_EQ(bytes.substr(8 + length), "\0\0\0\x3f\0\0\x80\x3f\0\0\0\xc0"s);
}

TEST_F(Safetensors, ReadsBackWhatItWrote) {
  write_sample();
  const TensorFile file(path_);
  EXPECT_EQ(file.floats("b"), matrix_);
  EXPECT_EQ(file.floats("a"), scalar_);
  EXPECT_TRUE(file.floats("none").empty());
  EXPECT_THAT(file.entries().at("b").shape, ElementsAre(2, 1));
  EXPECT_EQ(file.metadata(), (Metadata{{"note", "é \"q\"\n"}}));
  EXPECT_THAT([&] { file.floats("c"); }, is_rejected("no tensor c"));
}

TEST_F(Safetensors, TheOrderOfTensorsDoesNotChangeTheBytes) {
  write_tensors(folder_ / "one", {{"a", {1}, scalar_}, {"b", {2}, matrix_}});
  write_tensors(folder_ / "two", {{"b", {2}, matrix_}, {"a", {1}, scalar_}});
  EXPECT_EQ(read_file(folder_ / "one"), read_file(folder_ / "two"));
}

TEST_F(Safetensors, CatchesEveryFlippedBitAndEveryTruncation) {
  write_sample();
  const std::string sound = read_file(path_);
  for (std::size_t at = 0; at < sound.size(); ++at) {
    for (const int flip : {1, 2, 4, 8, 16, 32, 64, 128, 255}) {
      std::string bytes = sound;
      bytes[at] = static_cast<char>(bytes[at] ^ flip);
      ASSERT_THAT([&] { open(bytes); }, is_rejected(path_.string())) << "byte " << at << " ^ " << flip;
    }
    ASSERT_THAT([&] { open(sound.substr(0, at)); }, is_rejected("truncated")) << at;
  }
  EXPECT_THAT([&] { open(sound + " "); }, is_rejected("damaged"));
}

TEST_F(Safetensors, TheChecksumCoversTheEndOfALargeFile) {
  const std::vector<float> values(700'001, 1);
  write_tensors(path_, {{"a", {700'001}, values}});
  EXPECT_EQ(TensorFile(path_).floats("a"), values);
  std::string bytes = read_file(path_);
  bytes.back() ^= 1;
  EXPECT_THAT([&] { open(bytes); }, is_rejected("checksum"));
}

TEST_F(Safetensors, ConvertsOtherFloatsAndListsTheRest) {
  const TensorFile file = open(tensor_file_bytes(
      R"({"h":{"dtype":"F16","shape":[6],"data_offsets":[0,12]},"b":{"dtype":"BF16","shape":[1],"data_offsets":[12,14]},
          "d":{"dtype":"F64","shape":[1],"data_offsets":[14,22]},"i":{"dtype":"I64","shape":[],"data_offsets":[22,30]}})",
      "\x00\x3c\x00\xc1\x01\x00\xff\x7b\x00\xfc\x00\x7e"
      "\x49\xc0"
      "\0\0\0\0\0\0\xf8\x3f"
      "\7\0\0\0\0\0\0\0"s));
  EXPECT_THAT(file.floats("h"), ElementsAre(1, -2.5, 0x1p-24, 65504, -INFINITY, testing::IsNan()));
  EXPECT_THAT(file.floats("b"), ElementsAre(-3.140625));
  EXPECT_THAT(file.floats("d"), ElementsAre(1.5));
  EXPECT_EQ(file.entries().at("i").dtype, "I64");
  EXPECT_THAT([&] { file.floats("i"); }, is_rejected("i is I64"));
}

TEST_F(Safetensors, RefusesHostileHeaders) {
  const auto entry = [](const std::string& shape, const std::string& offsets) {
    return R"({"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
  };
  for (const std::string& header : {
           "[]"s,
           std::string(100'000, '['),
           R"({"a":1})"s,
           R"({"a":{"dtype":"F32"}})"s,
           R"({"__metadata__":{"k":1},"a":)" + entry("[1]", "[0,4]") + "}",
           R"({"a":)" + entry("[-1]", "[0,4]") + "}",
           R"({"a":)" + entry("[1.5]", "[0,4]") + "}",
           R"({"a":)" + entry("[2]", "[0,4]") + "}",
           R"({"a":)" + entry("[1]", "[4,0]") + "}",
           R"({"a":)" + entry("[1]", "[4,8]") + "}",
           R"({"a":)" + entry("[1]", "[0]") + "}",
           R"({"a":)" + entry("[4611686018427387905]", "[0,4]") + "}",
           R"({"a":)" + entry("[1000000000000]", "[0,4000000000000]") + "}",
           R"({"a":)" + entry("[1]", "[0,4]") + R"(,"b":)" + entry("[1]", "[0,4]") + "}",
       }) {
    EXPECT_THAT([&] { open(tensor_file_bytes(header, "1234")); }, is_rejected(path_.string())) << header.substr(0, 99);
  }
  EXPECT_THAT([&] { open("PK\3\4 a pickle in a zip"); }, is_rejected("not a safetensors file"));
  EXPECT_THAT([&] { open(tensor_file_bytes(R"({"__metadata__":{"cairn.format":"2"}})")); }, is_rejected("format 2"));
  EXPECT_THAT([&] { TensorFile(folder_ / "absent"); }, is_rejected("absent", "cannot read"));
}

}  // namespace
}  // namespace cairn::test
