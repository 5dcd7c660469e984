// Reads the PTX of our kernels out of this very program, and has ptxas compile it again.

#ifdef CAIRN_HAS_CUDA

#include <algorithm>
#include <regex>
#include <sstream>

#include "tests/support/files.h"

namespace cairn {
namespace {

std::vector<std::string> embedded_ptx() {
  std::vector<std::string> modules;
  std::istringstream program(read_file("/proc/self/exe"));
  for (std::string text; std::getline(program, text, '\0');) {
    const std::size_t start = text.find("\n.version ");
    if (start == std::string::npos || !text.contains("\n.target sm_")) continue;
    if (text.contains("run_items")) {
      modules.push_back(text.substr(start));
    }
  }
  return modules;
}

// The kernels that hold a floating-point atomic or a double, each with its first such line.
std::vector<std::string> forbidden_lines(const std::string& ptx) {
  const std::regex forbidden(R"(\b(atom|red)\.\S*\.b?f(16|32)|\.f64\b)");
  std::vector<std::string> found;
  std::string kernel = "outside a kernel";
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line);) {
    if (line.contains(".entry ") || line.contains(".func ")) kernel = line;
    const auto holds = [&](const char* part) { return line.contains(part); };
    if (kernel.empty() || !(holds("atom.") || holds("red.") || holds(".f64"))) continue;
    if (std::regex_search(line, forbidden)) found.push_back(std::exchange(kernel, "") + line);
  }
  return found;
}

class CompiledKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (modules_.empty() && std::getenv("CI") == nullptr) GTEST_SKIP() << "this build has no PTX";
    const std::regex declared(R"(CAIRN_CUDA_KERNEL\((\w+))");
    for (const auto& entry : fs::recursive_directory_iterator(CAIRN_SOURCE_DIR "/ops")) {
      if (!entry.path().string().ends_with("_kernels.h")) continue;
      const std::string text = read_file(entry.path());
      for (std::sregex_iterator found(text.begin(), text.end(), declared), end; found != end; ++found) {
        const std::string mangled = fmt::format("_{}{}", found->length(1), found->str(1));
        ASSERT_TRUE(std::ranges::any_of(modules_, [&](const std::string& ptx) { return ptx.contains(mangled); }))
            << "no PTX holds " << found->str(1);
      }
    }
  }

  std::vector<std::string> modules_ = embedded_ptx();
};

TEST_F(CompiledKernels, HoldNoFloatingPointAtomicAndNoDouble) {
  for (const char* line : {"atom.global.add.f32 %f1, [%rd1], %f2;", "red.global.add.noftz.bf16x2 [%rd1], %r1;",
                           "cvt.f64.f32 %fd1, %f1;"}) {
    EXPECT_THAT(forbidden_lines(line), testing::SizeIs(1));
  }
  for (const std::string& ptx : modules_) EXPECT_THAT(forbidden_lines(ptx), testing::IsEmpty());
}

TEST_F(CompiledKernels, SpillNoRegisters) {
  if (!fs::exists(CAIRN_PTXAS)) GTEST_SKIP() << "there is no " << CAIRN_PTXAS;
  const test::TempFolder folder;
  for (const std::string& ptx : modules_) {
    const int target = std::stoi(ptx.substr(ptx.find(".target sm_") + 11, 3));
    const std::string command =
        fmt::format("'{}' --verbose --fmad=false -arch=sm_{} -o /dev/null '{}' 2>'{}'", CAIRN_PTXAS,
                    std::max(target, 90), folder.write("kernels.ptx", ptx).string(), (folder / "log").string());
    ASSERT_EQ(std::system(command.c_str()), 0) << read_file(folder / "log");
    int kernels = 0;
    std::istringstream log(read_file(folder / "log"));
    for (std::string line, before; std::getline(log, line); before = line) {
      if (!line.contains("spill")) continue;
      ++kernels;
      EXPECT_THAT(line, testing::EndsWith(" 0 bytes spill stores, 0 bytes spill loads")) << before;
    }
    EXPECT_GT(kernels, 0);
  }
}

}  // namespace
}  // namespace cairn

#endif
