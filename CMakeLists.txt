cmake_minimum_required(VERSION 4.4)
project(Cairn VERSION 0.2.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Compiler)

option(CAIRN_CUDA "Build the CUDA device where a toolkit is found" ON)
option(CAIRN_TESTS "Build the tests and examples/style" ON)
option(CAIRN_WERROR "Treat warnings as errors" OFF)
option(CMAKE_UNITY_BUILD "Compile each folder as one file, which parses its headers once" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # there are none, and its flags break clang-tidy
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${CAIRN_WERROR})
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Fused multiply-add changes IoU ties, and so anchor labels: the compiler may not introduce it.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-psabi>"
                    "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;-fno-trapping-math>"
                    "$<$<COMPILE_LANGUAGE:CXX>:-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=>")
if(CMAKE_UNITY_BUILD)  # GCC would take each included source for a header
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endif()
# So that LD_LIBRARY_PATH can choose a host's own NVIDIA libraries. Not every linker has this as its default.
add_link_options(LINKER:--enable-new-dtags)

find_package(Eigen3 REQUIRED)

include(Cuda)
include(Folders)
foreach(folder engine ops models data tools)
  add_subdirectory(${folder})
endforeach()
add_custom_target(type_names ALL ${CMAKE_COMMAND} -P cmake/TypeNames.cmake WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                  COMMENT "Checking that no two types share a name")
include(Install)

if(CAIRN_TESTS)
  enable_testing()
  add_subdirectory(examples/style)
  add_subdirectory(tests)
endif()
