#pragma once

#include <cstdlib>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/error.h"
#include "engine/file.h"

// Skips a test that needs the named environment variable. In CI it fails instead.
#define CAIRN_REQUIRE_ENV(name)                                                 \
  if (std::getenv(name) == nullptr) {                                           \
    if (std::getenv("CI") != nullptr) FAIL() << (name) << " must be set in CI"; \
    GTEST_SKIP() << (name) << " is not set";                                    \
  }
#define CAIRN_REQUIRE_DATA() CAIRN_REQUIRE_ENV("CAIRN_TEST_DATA")

namespace cairn::test {

inline fs::path data_path(const fs::path& relative) { return fs::absolute(std::getenv("CAIRN_TEST_DATA")) / relative; }

// A fresh folder that goes when the test ends.
class TempFolder {
 public:
  TempFolder() {
    std::string pattern = (fs::temp_directory_path() / "cairn-XXXXXX").string();
    path_ = mkdtemp(pattern.data());
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& relative) const { return path_ / relative; }
  fs::path write(const fs::path& relative, std::string_view bytes) const {
    write_file(path_ / relative, bytes);
    return path_ / relative;
  }

 private:
  fs::path path_;
};

// Matches a callable that throws an InputError whose message holds every one of `parts`.
template <class... Parts>
auto is_rejected(const Parts&... parts) {
  return testing::ThrowsMessage<InputError>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace cairn::test
