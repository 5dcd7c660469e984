#pragma once

// Requests to the Hugging Face Hub. A failure that may pass is retried. Any other is an InputError that names its
// cause.

#include <optional>
#include <string>

#include "models/weights/hub_settings.h"

namespace cairn {

// One version of a file on the hub.
struct HubFile {
  std::string repository;  // OWNER/NAME
  std::string revision;    // a branch, a tag or a commit
  std::string name;
  std::string hash;  // in hex: its SHA-256 or, for a small file, git's SHA-1
};

bool is_sha1(std::string_view text);
bool is_sha256(std::string_view text);

// A caller that can do without the hub does not wait for a network that may never come.
enum class WithoutNetwork { retry, give_up };

// The file with its commit and its hash, or nothing if that revision lacks it.
std::optional<HubFile> look_up(const HubSettings& settings, HubFile file, WithoutNetwork without_network);

// Fetches what `partial` lacks of the file. Each byte is written at its own offset and nothing is truncated, so
// processes that no lock keeps apart write the same file.
void download_rest(const HubSettings& settings, const HubFile& file, const fs::path& partial);

}  // namespace cairn
