include(FindPackageHandleStandardArgs)

# Finds one of NVIDIA's separately shipped libraries as <package>::<name>: under <package>_ROOT, in the toolkit, in a
# Python wheel or in the system. Its header defines <package>_MAJOR, <package>_MINOR and <package>_<patch>.
macro(find_nvidia_library package name header patch soname)
  list(TRANSFORM CAIRN_WHEEL_FOLDERS APPEND /${name} OUTPUT_VARIABLE wheels)
  find_path(${package}_INCLUDE_DIR ${header} HINTS ${CAIRN_TOOLKIT_FOLDER} ${wheels} PATH_SUFFIXES include)
  if(${package}_INCLUDE_DIR)
    # Beside the header, so that both are of one version. Wheels have no unversioned link.
    find_library(${package}_LIBRARY ${soname} HINTS ${${package}_INCLUDE_DIR}/.. PATH_SUFFIXES lib64 lib)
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
  else()
    unset(${package}_INCLUDE_DIR CACHE)  # so that a newer one is found once it is installed
    unset(${package}_LIBRARY CACHE)
  endif()
endmacro()
