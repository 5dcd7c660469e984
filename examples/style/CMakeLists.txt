find_package(CLI11 REQUIRED)
find_library(SNDFILE_LIBRARY sndfile REQUIRED)

cairn_folder(examples/style/ops INCLUDES ops/loss)
cairn_cases(examples/style/ops)
cairn_folder(examples/style INCLUDES examples/style/ops engine/train ops/optim models/weights data/image
             LINKS CLI11::CLI11 ${SNDFILE_LIBRARY})
cairn_library(style cairn_models cairn_data)
target_compile_options(examples_style PRIVATE -O1)  # the work is in kernels, and CLI11 is slow to optimise

add_executable(style main.cpp)
target_link_libraries(style PRIVATE cairn_style)
