find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)

cairn_folder(models/layers INCLUDES ops/nn)
cairn_folder(models/backbones INCLUDES models/layers engine/config)
cairn_folder(models/heads INCLUDES models/layers ops/detection ops/loss)
cairn_folder(models INCLUDES models/backbones models/heads)
cairn_folder(models/weights INCLUDES models/backbones LINKS CURL::libcurl OpenSSL::Crypto)
target_compile_definitions(models_weights PUBLIC CAIRN_VERSION="${PROJECT_VERSION}")
set_source_files_properties(backbones/table.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # it uses what other files specialise
cairn_library(models cairn_ops)
