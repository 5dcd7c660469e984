#pragma once

#include <string>

#include "engine/io/file.h"

namespace cairn {

// What the environment says about the Hugging Face Hub, read as huggingface_hub reads it. An empty field is unset.
struct HubSettings {
  static HubSettings from_environment();

  std::string endpoint;  // without its login, so that it can be printed
  std::string login;     // USER:PASSWORD, percent-encoded
  std::string token;
  std::string certificate_file;
  std::string certificate_folder;
  bool offline = false;
  fs::path cache;          // shared with huggingface_hub
  fs::path manual_copies;  // holds OWNER/NAME/model.safetensors, where a user without a network has put it
};

}  // namespace cairn
