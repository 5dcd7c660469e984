# shellcheck shell=bash disable=SC2034
# What the scripts in tools/ share. Source it.
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/cairn
peer=$cache/peer
PATH=$PATH:/usr/local/cuda/bin # the toolkit's installer does not add it

build_packages=(build-essential cmake ninja-build ca-certificates libcli11-dev libcurl4-openssl-dev libdnnl-dev libfmt-dev
  libgloo-dev libopencv-core-dev libopencv-imgcodecs-dev libopencv-imgproc-dev libpugixml-dev librandom123-dev
  libsimdjson-dev libxxhash-dev libyaml-cpp-dev nlohmann-json3-dev)
test_packages=("${build_packages[@]}" iproute2 file libgmock-dev libgtest-dev)

die() {
  echo "error: $*" >&2
  exit 2
}

has() { command -v "$1" >/dev/null; }

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
  has apt-get || die "this script needs Debian or Ubuntu. Elsewhere, use CMake after installing the equivalents of: $*"
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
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

# Installs Detectron2, PyTorch and pycocotools into $peer, once. Fails where micromamba is missing.
install_peer() {
  local packages=("detectron2=0.6=cpu_py313*" "pytorch=2.9.1=cpu_mkl*" "torchvision=0.25.0=cpu*" pycocotools pytest
    safetensors tensorboard "setuptools<80")
  [[ -f $peer/installed && $(<"$peer/installed") == "${packages[*]}" ]] && return
  has micromamba && micromamba create -qy -p "$peer" --override-channels -c conda-forge "${packages[@]}" &&
    echo "${packages[*]}" >"$peer/installed"
}

# configure FOLDER [CMAKE_OPTION...]
configure() { CMAKE_GENERATOR=Ninja cmake -S "$root" --log-level=WARNING -B "$@"; }

# build FOLDER TARGET...
build() { cmake --build "$1" --parallel "$(nproc)" --target "${@:2}"; }

# Says whether the build in $root/build includes the CUDA device.
builds_cuda() { grep -q '\.cu"' "$root/build/compile_commands.json"; }

# Makes $root/build/cairn and nothing else.
build_cairn() {
  install_packages "${build_packages[@]}"
  configure "$root/build" -DCAIRN_TESTS=OFF
  if nvidia-smi -L &>/dev/null && ! builds_cuda; then
    echo "This machine has a GPU, but Cairn will use the CPU until it finds:"
    echo "  a CUDA toolkit, 12 or later: https://developer.nvidia.com/cuda-downloads"
    echo "  cuDNN 9.8 or later: pip install nvidia-cudnn-cu12 (-cu13 for CUDA 13), or https://developer.nvidia.com/cudnn"
    export CUDA_VISIBLE_DEVICES= # cairn refuses to pass over a card that it can see
  fi
  build "$root/build" cairn
} >&2
