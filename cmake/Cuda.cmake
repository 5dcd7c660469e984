# Sets CAIRN_HAS_CUDA. Where it is on, the language is enabled and cairn_cuda holds NVIDIA's libraries.
set(CAIRN_HAS_CUDA OFF)
if(NOT CAIRN_CUDA)
  return()
endif()

# FindCUDAToolkit is not used: what one toolkit seems to lack, it takes from another without a word.
if(CMAKE_CUDA_COMPILER)
  set(nvcc ${CMAKE_CUDA_COMPILER})
else()
  find_program(nvcc NAMES $ENV{CUDACXX} nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT PATHS /usr/local/cuda
               PATH_SUFFIXES bin NO_CACHE)
endif()
execute_process(COMMAND ${nvcc} --dryrun -E -x cu /dev/null ERROR_VARIABLE steps OUTPUT_QUIET)
string(REGEX MATCH "VER_MAJOR__=([0-9]+) [^ ]+VER_MINOR__=([0-9]+)" found "${steps}")
set(CAIRN_CUDA_VERSION ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
if(NOT found OR CAIRN_CUDA_VERSION VERSION_LESS 13.4)  # the first to take GCC 16
  set(level STATUS)
  if(CMAKE_CUDA_COMPILER OR CUDAToolkit_ROOT)
    set(level FATAL_ERROR)
  endif()
  message(${level} "No CUDA toolkit of version 13.4 or later (${nvcc}), so only the CPU can be built for. Where there "
                   "is a GPU, tools/quickstart fetches one.")
  return()
endif()
string(REGEX MATCH " TOP=([^\n]+)" found "${steps}")  # the nvcc on PATH may be a wrapper
file(REAL_PATH ${CMAKE_MATCH_1} CAIRN_TOOLKIT_FOLDER)

# Where FindCUDNN and FindNCCL look before the system's folders: the toolkit, then wheels beside it or in Python's path.
execute_process(COMMAND python3 -c "import sys; print(';'.join(p + '/nvidia' for p in sys.path if p), end='')"
                OUTPUT_VARIABLE python_wheels ERROR_QUIET)
cmake_path(GET CAIRN_TOOLKIT_FOLDER PARENT_PATH CAIRN_WHEEL_FOLDERS)
list(APPEND CAIRN_WHEEL_FOLDERS ${python_wheels})
find_package(CUDNN 9.19)
find_package(NCCL 2.28)
if(NOT CUDNN_FOUND)
  message(WARNING "The CUDA toolkit is here but cuDNN 9.19 or later is not: building for the CPU alone. To use a GPU, run "
                  "`pip install nvidia-cudnn-cu13` or set CUDNN_ROOT, and configure again.")
  return()
endif()
import_cuda_toolkit()

# For each GPU here, the newest architecture that nvcc knows and that is not newer than the GPU.
function(cairn_gpu_architectures result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE gpus ERROR_QUIET TIMEOUT 30)
  execute_process(COMMAND ${nvcc} --list-gpu-arch OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" gpus "${gpus}")
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(SORT known COMPARE NATURAL ORDER DESCENDING)
  set(chosen "")
  foreach(gpu ${gpus})
    string(REGEX REPLACE "[.\n]" "" gpu "${gpu}")
    foreach(architecture ${known})
      if(architecture LESS_EQUAL gpu AND architecture GREATER_EQUAL 75)
        list(APPEND chosen ${architecture})
        break()
      endif()
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

# The list is always spelt out, because the program compares it with the GPU. A plain number is machine code, which
# any CUDA 13 driver runs, and PTX, which only a driver as new as the toolkit compiles.
if(CMAKE_CUDA_ARCHITECTURES MATCHES "^all")
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90-real 100-real 120)
elseif(NOT CMAKE_CUDA_ARCHITECTURES OR CMAKE_CUDA_ARCHITECTURES STREQUAL "native")
  cairn_gpu_architectures(architectures)
  if(NOT architectures)
    set(architectures 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
endif()
list(JOIN CMAKE_CUDA_ARCHITECTURES " " CAIRN_CUDA_TARGETS)

set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "" FORCE)  # Ninja may run CMake again in another environment
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # it is linked by its path
enable_language(CUDA)
# A build folder keeps the nvcc that it first had.
foreach(other IN ITEMS ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT} ${CUDAToolkit_ROOT})
  file(REAL_PATH ${other} other)
  if(NOT other STREQUAL CAIRN_TOOLKIT_FOLDER OR NOT CMAKE_CUDA_COMPILER_VERSION MATCHES "^${CAIRN_CUDA_VERSION}\\.")
    message(FATAL_ERROR "This would mix CUDA ${CAIRN_CUDA_VERSION} in ${CAIRN_TOOLKIT_FOLDER} with the toolkit that is, or "
                        "was, in ${other}. Name one toolkit, and configure with --fresh.")
  endif()
endforeach()
message(STATUS "Building for CUDA ${CAIRN_CUDA_VERSION} in ${CAIRN_TOOLKIT_FOLDER}, architectures ${CAIRN_CUDA_TARGETS}")
set(CAIRN_HAS_CUDA ON)
add_compile_definitions(CAIRN_HAS_CUDA)

set(CMAKE_CUDA_STANDARD 23)
set(CMAKE_CUDA_EXTENSIONS OFF)
# Box arithmetic must not be fused. Under CAIRN_WERROR a spill or a double fails the build.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warn-on-double-precision-use>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:--no-compress>")  # so that a test can read the PTX

# None of these needs the driver until it is called, so the program starts without one.
add_library(cairn_cuda INTERFACE)
target_link_libraries(cairn_cuda INTERFACE Toolkit::cudart_static Toolkit::cublasLt CUDNN::cudnn ${CMAKE_DL_LIBS} rt)
if(NCCL_FOUND)
  target_link_libraries(cairn_cuda INTERFACE NCCL::nccl)
  target_compile_definitions(cairn_cuda INTERFACE CAIRN_HAS_NCCL)
endif()
