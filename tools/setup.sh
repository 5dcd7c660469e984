# shellcheck shell=bash disable=SC2034,SC2016,SC2191
# What the scripts in tools/ share. Source it.
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/cairn
peer=$cache/peer

build_packages=(build-essential ninja-build ca-certificates libcli11-dev libcurl4-openssl-dev libdnnl-dev libeigen3-dev
  libfmt-dev libgloo-dev libopencv-core-dev libopencv-imgcodecs-dev libopencv-imgproc-dev libpugixml-dev librandom123-dev
  libsimdjson-dev libssl-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev
  libdeflate-dev libjpeg-dev libpng-dev libtiff-dev libutf8proc-dev libwebp-dev)
test_packages=("${build_packages[@]}" cmake iproute2 file libgmock-dev libgtest-dev libsndfile1-dev)
cuda_wheels=(nvidia-cuda-nvcc==13.5.79.post1 nvidia-{cuda-crt,cuda-nvrtc,nvvm}==13.5.79 nvidia-{cuda-runtime,nvtx}==13.5.76
  nvidia-cuda-cccl==13.3.5.0.6 nvidia-cublas==13.11.0.59 nvidia-curand==10.4.5.76 nvidia-cudnn-cu13==9.29.0.40
  nvidia-nccl-cu13==2.32.7)

die() {
  echo "error: $*" >&2
  exit 2
}

has() { command -v "$1" >/dev/null; }

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
  has apt-get || die "this script needs Debian or Ubuntu. Elsewhere, use CMake after installing the equivalents of: $*"
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    has sudo || die "as root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  "${apt[@]}" update || true # one dead source must not stop packages from the others
  "${apt[@]}" install --no-install-recommends "${missing[@]}"
}

# at_least VERSION COMMAND...: says whether the first version number that the command prints is that or later.
at_least() {
  [[ $("${@:2}" 2>/dev/null) =~ [0-9]+\.[0-9]+ ]] && printf '%s\n' "$1" "${BASH_REMATCH[0]}" | sort -CV
}

# fetch NAME SOURCE PACKAGE...: fills $cache/NAME from a source below, unless it already holds just these packages.
fetch() {
  local folder=$cache/$1
  mkdir -p "$cache"
  (
    flock 9
    [[ -f $folder/installed && $(<"$folder/installed") == "${*:3}" ]] && exit
    echo "Fetching $1 into $folder"
    rm -rf "$folder"
    "$2" "$folder" "${@:3}" || die "could not fetch ${*:3}"
    echo "${*:3}" >"$folder/installed"
  ) 9>"$folder.lock" >&2
}

from_pypi() {
  python3 -m pip --version &>/dev/null || install_packages python3-pip
  # /tmp may be too small for CUDA.
  TMPDIR=$cache PIP_ROOT_USER_ACTION=ignore python3 -m pip install -q --disable-pip-version-check --no-cache-dir \
    --no-warn-conflicts --target "$@"
}

from_conda() {
  local PATH=$PATH:$cache/micromamba/bin
  has micromamba || fetch micromamba from_conda_by_rattler micromamba || return
  micromamba create -qy --root-prefix "$cache/conda" --override-channels -c conda-forge -p "$@"
}

# Debian has no conda client, but PyPI has the conda project's library.
from_conda_by_rattler() {
  fetch rattler from_pypi py-rattler==0.30.2 && PYTHONPATH=$cache/rattler python3 - "$@" <<'PYTHON'
import asyncio, sys, rattler
async def main():
    records = await rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, sys.argv[1], show_progress=False)
asyncio.run(main())
PYTHON
}

# Installs Detectron2, PyTorch and pycocotools into $peer.
install_peer() {
  fetch peer from_conda "detectron2=0.6=cpu_py313*" "pytorch=2.9.1=cpu_mkl*" "torchvision=0.25.0=cpu*" pycocotools pytest \
    safetensors tensorboard "setuptools<80"
}

install_cuda() { fetch cuda from_pypi --no-deps "${cuda_wheels[@]}"; }

# Exports GCC 16 as CC and CXX, and puts CMake 4.4 on PATH: the machine's own, or else conda-forge's.
use_toolchain() {
  if ! at_least 4.4 cmake --version; then
    fetch cmake from_conda cmake=4.4
    mkdir -p "$cache/cmake/front" # its bin also holds an xz, an openssl and more
    ln -sf ../bin/{cmake,cpack,ctest} "$cache/cmake/front"
    PATH=$cache/cmake/front:$PATH
  fi
  for CXX in "${CXX:-g++}" g++ g++-16; do
    at_least 16 "$CXX" -dumpfullversion -dumpversion && export CXX && return
  done
  local machine platform tool
  machine=$(uname -m)
  platform=linux-${machine/x86_64/64}
  # Without its dependencies, which include a C library: it compiles against the system's headers and libraries.
  fetch gcc from_conda --no-deps {gcc_impl_,gxx_impl_,libgcc-devel_,libstdcxx-devel_}"$platform=16" \
    lib{gcc,gomp,sanitizer,stdcxx}=16 "_openmp_mutex=*=*_gnu" {binutils,ld}_impl_"$platform"
  for tool in gcc g++; do
    [[ -x $cache/gcc/bin/$tool ]] || printf '#!/bin/sh\nexec "${0%%/*}/%s" --sysroot=/ "$@"\n' \
      "$machine-conda-linux-gnu-$tool" | install /dev/stdin "$cache/gcc/bin/$tool"
  done
  export CC=$cache/gcc/bin/gcc CXX=$cache/gcc/bin/g++
}

# The option with which Clang takes the standard library of $CXX.
gcc_for_clang() { echo "--gcc-install-dir=$(realpath "$(dirname "$("$CXX" -print-libgcc-file-name)")")"; }

has_card() { [[ ${CUDA_VISIBLE_DEVICES-all} != @(|-1) ]] && nvidia-smi -L &>/dev/null; }
has_cuda_13_driver() { at_least 580 nvidia-smi --query-gpu=driver_version --format=csv,noheader; }

# builds_cuda FOLDER: says whether that build includes the CUDA device.
builds_cuda() { grep -q '\.cu"' "$1/compile_commands.json"; }

# configure FOLDER [CMAKE_OPTION...]: CUDA is fetched for a card that the machine's own toolkit and cuDNN do not serve.
configure() {
  use_toolchain
  if [[ -d $cache/cuda ]]; then
    install_cuda
    local -x CUDAToolkit_ROOT=$cache/cuda/nvidia/cu13
  fi
  local cmake=(env CMAKE_GENERATOR=Ninja cmake -S "$root" --log-level=WARNING -B "$@")
  if [[ ! -f $1/CMakeCache.txt ]]; then
    "${cmake[@]}"
  elif ! "${cmake[@]}"; then
    echo "Configuring $1 afresh, as it may remember an older compiler or toolkit" >&2
    "${cmake[@]}" --fresh
  fi
  if [[ ! -d $cache/cuda ]] && has_card && has_cuda_13_driver && ! builds_cuda "$1" &&
    grep -q ^CAIRN_CUDA:BOOL=ON "$1/CMakeCache.txt"; then
    install_cuda
    configure "$@"
  fi
}

# build FOLDER TARGET...
build() { cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"; }

# Makes $root/build/cairn and nothing else.
build_cairn() {
  install_packages "${build_packages[@]}"
  configure "$root/build" -DCAIRN_TESTS=OFF
  if has_card && ! has_cuda_13_driver; then
    echo "This machine has a GPU, but Cairn will use the CPU until its NVIDIA driver is version 580 or later."
    export CUDA_VISIBLE_DEVICES= # cairn refuses to pass over a card that it can see
  fi
  build "$root/build" cairn
} >&2
