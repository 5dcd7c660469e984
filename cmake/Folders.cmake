# Each source folder is a target that can include only its own headers and those of the folders that it names.

# The source tree is on no include path. Each folder has a path of its own, with a forwarding header for each of its own.
function(cairn_forward_headers result)
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder_path}/*.h)
  set(path ${PROJECT_BINARY_DIR}/include/${target})
  foreach(header ${headers})
    file(CONFIGURE OUTPUT ${path}/${header} CONTENT "#include \"${PROJECT_SOURCE_DIR}/${header}\"\n")
  endforeach()
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# One generated .cu for the folder's *_kernels.h, since nvcc spends most of a small file's time on its own headers.
function(cairn_compile_kernels)
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder_path}/*_kernels.h)
  if(CAIRN_HAS_CUDA AND headers)
    list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
    string(CONCAT text "#include \"engine/cuda/launch.h\"\n" ${headers})
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels.cu)
    file(CONFIGURE OUTPUT ${source} CONTENT "${text}")
    set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/include/engine_cuda)
    target_sources(${target} PRIVATE ${source})
  endif()
endfunction()

# cairn_folder(FOLDER [INCLUDES FOLDER...] [LINKS LIBRARY...] [ONLY REGEX])
# Makes the target engine_graph of engine/graph, without its subfolders. What a folder includes and links, those that
# include it do too.
function(cairn_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ONLY "INCLUDES;LINKS")
  string(REPLACE / _ target ${folder})
  string(REPLACE / _ included "${arg_INCLUDES}")
  set(folder_path ${PROJECT_SOURCE_DIR}/${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${folder_path}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "(/main|_case)\\.cpp$")
  list(FILTER sources INCLUDE REGEX "${arg_ONLY}\\.cpp$")
  add_library(${target} OBJECT ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  cairn_forward_headers(headers)
  target_include_directories(${target} PUBLIC ${headers})
  target_link_libraries(${target} PUBLIC ${included} ${arg_LINKS})
  cairn_compile_kernels()
  set_property(DIRECTORY APPEND PROPERTY CAIRN_FOLDERS ${target})
  set_property(DIRECTORY APPEND PROPERTY CAIRN_LINKS ${arg_LINKS})
endfunction()

# Makes the target ops_nn_cases of the *_case.cpp files in ops/nn. A program that links it runs them with the others.
function(cairn_cases folder)
  string(REPLACE / _ target ${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*_case.cpp)
  add_library(${target}_cases OBJECT ${sources})
  set_target_properties(${target}_cases PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${target}_cases PUBLIC ${target} ops_harness)
  # A case keeps references to inputs that the trial owns, which GCC takes for references to the arguments.
  target_compile_options(${target}_cases PRIVATE -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-reference>)
endfunction()

# Joins the folders that this directory has made since the last call into the library cairn_<name>.
function(cairn_library name)
  get_directory_property(folders CAIRN_FOLDERS)
  get_directory_property(links CAIRN_LINKS)
  set_directory_properties(PROPERTIES CAIRN_FOLDERS "" CAIRN_LINKS "")
  list(TRANSFORM folders REPLACE ".+" "$<BUILD_LOCAL_INTERFACE:\\0>")
  add_library(cairn_${name} STATIC)
  target_link_libraries(cairn_${name} PUBLIC ${folders} ${links} ${ARGN})
endfunction()
