#pragma once

#include <string>

#include <sys/types.h>

#include "engine/io/file.h"

namespace cairn {

// Holds a folder without flock, for this process and its children. A keeper process rewrites a file in it for as long
// as any of them lives. Others watch whether that file changes, so the clocks of two hosts need not agree.
class Lease {
 public:
  // Refuses a folder that is held. Takes some seconds over one whose holder was killed together with its keeper.
  explicit Lease(const fs::path& folder);
  ~Lease();

 private:
  void acquire() const;
  bool create() const;
  [[noreturn]] void keep(pid_t holder, int lifeline) const;
  void release() const;

  fs::path file_;
  std::string token_ = random_token();  // the file's first word
  pid_t keeper_ = -1;
  Descriptor lifeline_;  // a pipe's end that children inherit
};

}  // namespace cairn
