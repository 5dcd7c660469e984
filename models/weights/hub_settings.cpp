#include "models/weights/hub_settings.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include <strings.h>

#include "engine/io/text.h"

namespace cairn {
namespace {

using VariableNames = std::initializer_list<const char*>;

std::string first_variable(VariableNames names, const std::string& fallback = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

bool is_switched_on(VariableNames names) {
  return std::ranges::contains(std::array{"1", "on", "yes", "true"}, lower_case(first_variable(names)));
}

// No shell expands the ~ in a Dockerfile's ENV.
fs::path path_variable(VariableNames names, const fs::path& fallback) {
  const std::string path = first_variable(names, fallback);
  const std::string home = first_variable({"HOME"});
  return path.starts_with("~/") && !home.empty() ? home + path.substr(1) : path;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const fs::path caches = path_variable({"XDG_CACHE_HOME"}, "~/.cache");
  const fs::path home = path_variable({"HF_HOME"}, caches / "huggingface");
  HubSettings settings{.endpoint = first_variable({"HF_ENDPOINT"}, "https://huggingface.co"),
                       .certificate_file = first_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}),
                       .certificate_folder = first_variable({"SSL_CERT_DIR"}),
                       .offline = is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
                       .cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
                       .manual_copies = caches / "cairn/hub"};
  if (settings.cache.string().starts_with("~/")) reject("there is no folder for downloads: set HOME or HF_HOME");

  // A URL parser would take part of a password that holds / or # for the host or the path, which messages show.
  std::string& endpoint = settings.endpoint;
  if (const std::size_t at = endpoint.rfind('@'); at != std::string::npos) {
    const std::size_t colon = endpoint.find(':');
    const std::size_t start = colon < at && endpoint.substr(colon).starts_with("://") ? colon + 3 : 0;
    settings.login = endpoint.substr(start, at - start);
    endpoint.erase(start, at + 1 - start);
  }
  while (endpoint.ends_with('/')) endpoint.pop_back();

  if (!is_switched_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) {
    const std::string stored = first_word(path_variable({"HF_TOKEN_PATH"}, home / "token"));
    std::istringstream(first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}, stored)) >> settings.token;
  }
  return settings;
}

}  // namespace cairn
