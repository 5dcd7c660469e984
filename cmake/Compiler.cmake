# Refuses an old compiler, and sets CAIRN_GCC_RUNTIME to the folder of GCC's shared libraries unless they are the system's.
set(CAIRN_OLDEST_GCC 16 CACHE STRING "Lowered only by tests/aarch64")
mark_as_advanced(CAIRN_OLDEST_GCC)
set(least_GNU ${CAIRN_OLDEST_GCC})
set(least_Clang 22)  # for the linter and the fuzzer, on GCC's standard library
if(NOT CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL least_${CMAKE_CXX_COMPILER_ID}
   OR NOT DEFINED least_${CMAKE_CXX_COMPILER_ID})
  message(FATAL_ERROR "Cairn needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} "
                      "${CMAKE_CXX_COMPILER_VERSION}. Run tools/quickstart, which fetches it, or set CXX and configure "
                      "with --fresh.")
endif()

# A GCC that is unpacked elsewhere, as conda's is, is newer than the libraries that the loader would find.
find_file(libgomp libgomp.so PATHS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
if(libgomp)
  file(REAL_PATH ${libgomp} libgomp)
  if(NOT libgomp MATCHES "^(/usr)?/lib")
    cmake_path(GET libgomp PARENT_PATH CAIRN_GCC_RUNTIME)
    list(APPEND CMAKE_BUILD_RPATH ${CAIRN_GCC_RUNTIME})
  endif()
endif()
