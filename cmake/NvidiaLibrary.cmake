include(FindPackageHandleStandardArgs)

# Makes Toolkit::cudart_static and Toolkit::cublasLt from CAIRN_TOOLKIT_FOLDER, and from nowhere else.
function(import_cuda_toolkit)
  foreach(file libcudart_static.a libcublasLt.so.13)
    unset(path)
    find_library(path ${file} PATHS ${CAIRN_TOOLKIT_FOLDER} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH NO_CACHE)
    if(NOT path)
      message(FATAL_ERROR "The CUDA toolkit in ${CAIRN_TOOLKIT_FOLDER} lacks ${file}")
    endif()
    string(REGEX REPLACE "^lib([^.]+).*" "Toolkit::\\1" target ${file})
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${path}
                          INTERFACE_INCLUDE_DIRECTORIES ${CAIRN_TOOLKIT_FOLDER}/include)
  endforeach()
endfunction()

# A library inside another toolkit would bring that toolkit's headers and cuBLAS along.
function(is_outside_other_toolkits result folder)
  get_filename_component(ours ${CAIRN_TOOLKIT_FOLDER}/include REALPATH)
  get_filename_component(folder ${folder} REALPATH)
  if(EXISTS ${folder}/cuda_runtime_api.h AND NOT folder STREQUAL ours)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Finds one of NVIDIA's separately shipped libraries as <package>::<name>: under <package>_ROOT, in the toolkit, in a
# Python wheel or in the system. Its header defines <package>_MAJOR, <package>_MINOR and <package>_<patch>.
macro(find_nvidia_library package name header patch soname)
  unset(${package}_INCLUDE_DIR CACHE)  # the toolkit may have changed since they were found
  unset(${package}_LIBRARY CACHE)
  list(TRANSFORM CAIRN_WHEEL_FOLDERS APPEND /${name} OUTPUT_VARIABLE wheels)
  find_path(${package}_INCLUDE_DIR ${header} HINTS ${CAIRN_TOOLKIT_FOLDER} ${wheels} PATH_SUFFIXES include
            VALIDATOR is_outside_other_toolkits)
  if(${package}_INCLUDE_DIR)
    # Beside the header, so that both are of one version. Wheels have no unversioned link.
    find_library(${package}_LIBRARY ${soname} HINTS ${${package}_INCLUDE_DIR}/.. PATH_SUFFIXES lib64 lib
                 NO_PACKAGE_ROOT_PATH NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
    file(READ ${${package}_INCLUDE_DIR}/${header} text)
    set(numbers "")
    foreach(part MAJOR MINOR ${patch})
      string(REGEX MATCH "#define ${package}_${part} +([0-9]+)" found "${text}")
      list(APPEND numbers ${CMAKE_MATCH_1})
    endforeach()
    list(JOIN numbers . ${package}_VERSION)
  endif()
  find_package_handle_standard_args(${package} REQUIRED_VARS ${package}_LIBRARY ${package}_INCLUDE_DIR
                                    VERSION_VAR ${package}_VERSION)
  if(${package}_FOUND)
    add_library(${package}::${name} SHARED IMPORTED)
    set_target_properties(${package}::${name} PROPERTIES IMPORTED_LOCATION ${${package}_LIBRARY}
                          INTERFACE_INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIR})
  endif()
endmacro()
