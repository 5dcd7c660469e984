# Sets CAIRN_HAS_CUDA. Where it is on, the language is enabled and cairn_cuda holds NVIDIA's libraries.
set(CAIRN_HAS_CUDA OFF)
if(NOT CAIRN_CUDA)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA toolkit of version 12 or later: building for the CPU alone")
  return()
endif()

# Where FindCUDNN and FindNCCL look before the system's folders: the toolkit, then the wheels of the Python on PATH.
execute_process(COMMAND python3 -c "import sys; print(';'.join(p + '/nvidia' for p in sys.path if p), end='')"
                OUTPUT_VARIABLE CAIRN_WHEEL_FOLDERS ERROR_QUIET)
cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH CAIRN_TOOLKIT_FOLDER)
find_package(CUDNN 9.8)
find_package(NCCL)
if(NOT CUDNN_FOUND)
  message(WARNING "The CUDA toolkit is here but cuDNN 9.8 or later is not: building for the CPU alone. To use a GPU, run "
                  "`pip install nvidia-cudnn-cu${CUDAToolkit_VERSION_MAJOR}` or set CUDNN_ROOT, and configure again.")
  return()
endif()

# For each card here, the newest architecture that nvcc knows and that is not newer than the card.
function(cairn_card_architectures result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE cards ERROR_QUIET TIMEOUT 30)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-arch OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" cards "${cards}")
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  list(SORT known COMPARE NATURAL ORDER DESCENDING)
  set(chosen "")
  foreach(card ${cards})
    string(REGEX REPLACE "[.\n]" "" card "${card}")
    foreach(architecture ${known})
      if(architecture LESS_EQUAL card AND architecture GREATER_EQUAL 75)
        list(APPEND chosen ${architecture})
        break()
      endif()
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

# The list is always spelt out, because the program compares it with the card. A plain number is machine code and PTX.
if(CMAKE_CUDA_ARCHITECTURES MATCHES "^all")
  set(newest 100-real 120)
  if(CUDAToolkit_VERSION VERSION_LESS 12.8)  # which added those two
    set(newest 90-virtual)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90-real ${newest})
elseif(NOT CMAKE_CUDA_ARCHITECTURES OR CMAKE_CUDA_ARCHITECTURES STREQUAL "native")
  cairn_card_architectures(architectures)
  if(NOT architectures)
    set(architectures 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
endif()
list(JOIN CMAKE_CUDA_ARCHITECTURES " " CAIRN_CUDA_TARGETS)

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)
message(STATUS "Building for CUDA ${CUDAToolkit_VERSION} in ${CAIRN_TOOLKIT_FOLDER}, architectures ${CAIRN_CUDA_TARGETS}")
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
target_link_libraries(cairn_cuda INTERFACE CUDA::cudart_static CUDA::cublasLt CUDNN::cudnn ${CMAKE_DL_LIBS})
if(NCCL_FOUND)
  target_link_libraries(cairn_cuda INTERFACE NCCL::nccl)
  target_compile_definitions(cairn_cuda INTERFACE CAIRN_HAS_NCCL)
endif()
