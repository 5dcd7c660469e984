#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/io/error.h"
#include "engine/io/file.h"

// Skips a test that needs the named environment variable. In CI it fails instead.
#define CAIRN_REQUIRE_ENV(name)                                                 \
  if (std::getenv(name) == nullptr) {                                           \
    if (std::getenv("CI") != nullptr) FAIL() << (name) << " must be set in CI"; \
    GTEST_SKIP() << (name) << " is not set";                                    \
  }
#define CAIRN_REQUIRE_DATA() CAIRN_REQUIRE_ENV("CAIRN_TEST_DATA")

namespace cairn::test {

inline fs::path data_path(const fs::path& relative) { return fs::absolute(std::getenv("CAIRN_TEST_DATA")) / relative; }

class TempFolder : public TemporaryFolder {
 public:
  fs::path operator/(const fs::path& relative) const { return path() / relative; }
  fs::path write(const fs::path& relative, std::string_view bytes) const {
    write_file(path() / relative, bytes);
    return path() / relative;
  }
};

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// Matches a callable that throws an error whose message holds every one of `parts`.
template <class Error, class... Parts>
auto fails_with(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

template <class... Parts>
auto is_rejected(const Parts&... parts) {
  return fails_with<InputError>(parts...);
}

}  // namespace cairn::test
