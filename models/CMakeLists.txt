find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)

include_directories(${PROJECT_SOURCE_DIR})  # until the includes below point one way
cairn_folder(models/backbones INCLUDES ops/nn)
cairn_folder(models/heads INCLUDES ops/detection ops/loss)
cairn_folder(models INCLUDES models/backbones models/heads)
cairn_folder(models/weights INCLUDES models LINKS CURL::libcurl OpenSSL::Crypto)
target_compile_definitions(models_weights PUBLIC CAIRN_VERSION="${PROJECT_VERSION}")
cairn_library(models cairn_ops)
