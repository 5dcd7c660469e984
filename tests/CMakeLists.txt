find_package(GTest REQUIRED)
include(GoogleTest)
include_directories(${PROJECT_SOURCE_DIR})

# Makes the program <name>_tests from every source below tests/<name>.
function(cairn_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  set_target_properties(${name}_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name}_tests PRIVATE -O1)
  target_compile_definitions(${name}_tests PRIVATE CAIRN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  gtest_discover_tests(${name}_tests TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

cairn_tests(engine cairn_engine Eigen3::Eigen)
cairn_tests(data cairn_data)
cairn_tests(ops "$<LINK_LIBRARY:WHOLE_ARCHIVE,cairn_selftest>")  # whole, so that every case registers
set_target_properties(ops_tests PROPERTIES LINK_LIBRARY_OVERRIDE_cairn_ops WHOLE_ARCHIVE)  # and every op
target_link_libraries(ops_tests PRIVATE examples_style_ops examples_style_ops_cases)
if(CAIRN_HAS_CUDA)
  target_compile_definitions(ops_tests PRIVATE CAIRN_PTXAS="${CAIRN_TOOLKIT_FOLDER}/bin/ptxas")
endif()
cairn_tests(examples cairn_style)
cairn_tests(tools cairn_tools cairn_selftest)  # for `cairn selftest`, which is compiled with the other commands
add_dependencies(tools_tests cairn)
target_compile_definitions(tools_tests PRIVATE CAIRN_PROGRAM="$<TARGET_FILE:cairn>")

add_executable(draw_mask_targets peer/draw_mask_targets.cpp)
target_link_libraries(draw_mask_targets PRIVATE cairn_ops)
target_compile_options(draw_mask_targets PRIVATE -O0)
add_executable(dump_images peer/images/dump_images.cpp)
target_link_libraries(dump_images PRIVATE cairn_data)

# For ThreadSanitizer: the tests of the code that starts threads, with only the sources that they need.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set(sources tests/data/loader_test data/loader/augment data/loader/batch data/image/image data/image/codec data/image/jpeg
              data/image/png data/image/range data/image/tiff data/image/webp data/image/embedded
              data/loader/loader data/mask data/image/resize data/loader/pose_batch data/loader/sampler engine/io/file
              tests/engine/checkpoint_test engine/train/checkpoint engine/train/storage engine/io/output engine/io/safetensors
              engine/graph/tensor engine/runtime/weights)
  list(TRANSFORM sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
  add_executable(threads_tests ${sources})
  find_package(fmt REQUIRED)
  find_package(simdjson REQUIRED)
  target_link_libraries(threads_tests PRIVATE simdjson::simdjson yaml-cpp)
  target_link_libraries(threads_tests PRIVATE Eigen3::Eigen fmt::fmt GTest::gmock GTest::gtest_main ${XXHASH_LIBRARY}
                        ${OPENCV_imgcodecs_LIBRARY} ${OPENCV_imgproc_LIBRARY} ${OPENCV_core_LIBRARY} ${codec_libraries})
  target_compile_options(threads_tests PRIVATE -ffunction-sections)
  target_link_options(threads_tests PRIVATE -Wl,--gc-sections)
  target_include_directories(threads_tests SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
  gtest_discover_tests(threads_tests TEST_PREFIX threads. DISCOVERY_MODE PRE_TEST)
endif()

add_subdirectory(fuzz)
add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install ${PROJECT_BINARY_DIR})
add_test(NAME type_names COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/type_names ${CMAKE_COMMAND})
add_test(NAME two_hosts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/two_hosts $<TARGET_FILE:cairn>)
set_tests_properties(two_hosts PROPERTIES SKIP_RETURN_CODE 77)
