# shellcheck shell=bash
# What the scripts share. They source it; it leaves the working directory alone.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cores=$(nproc)

say() { printf '==> %s\n' "$*" >&2; }

# stage NAME COMMAND...: runs the command, and says how long it took.
stage() {
  local began=$SECONDS
  say "$1"
  "${@:2}"
  say "$1 took $(((SECONDS - began) / 60)) min $(((SECONDS - began) % 60)) s"
}

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# The Debian packages that one purpose needs.
packages_for() {
  # Debian 12's default Boost is too old. Later releases have no other.
  local boost=
  if grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then boost=1.81; fi
  case $1 in
    build)
      echo g++ cmake ninja-build ccache mold "libboost$boost-dev" "libboost-url$boost-dev" \
        libcurl4-openssl-dev libsqlite3-dev nlohmann-json3-dev libssl-dev libcli11-dev \
        libspdlog-dev libfmt-dev libarchive-dev libexpat1-dev zlib1g-dev libxxhash-dev \
        libicu-dev ca-certificates
      ;;
    package) echo dpkg-dev file ;;
    clients)
      echo aria2 haproxy nodejs zsh fish man-db lintian systemd chromium chromium-driver \
        python3-selenium python3-h2 python3-yaml git-lfs skopeo awscli
      command -v npm >/dev/null || echo npm
      ;;
    lint) echo clang-format-19 clang-tidy-19 shellcheck flake8 mypy ;;
    web-lint) command -v npm >/dev/null || echo nodejs npm ;;
    test)
      echo libgtest-dev libgmock-dev curl wget git openssl python3-requests python3-pytest \
        python3-numpy python3-onnx python3-joblib python3-jsonschema
      ;;
    clang) echo clang-19 libclang-rt-19-dev ;;
    bench)
      echo nginx varnish trafficserver wrk curl openssl iproute2 python3 skopeo docker-registry
      ;;
  esac
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]; }

# install_for PURPOSE...: installs whichever of their packages are missing.
install_for() {
  local purpose package missing=() as_root=()
  for purpose in "$@"; do
    for package in $(packages_for "$purpose"); do
      is_installed "$package" || missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0

  if ! command -v apt-get >/dev/null; then
    say "No apt-get here; going on as if this system's equivalents of these were installed:" \
      "${missing[*]}"
    return 0
  fi
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      fail "packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing missing packages: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2 || say "Some package lists are out of date; trying anyway"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  local folder=$1
  shift
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$root/$folder" \
    ${MODELMIRROR_WERROR:+"-DMODELMIRROR_WERROR=$MODELMIRROR_WERROR"} \
    ${MODELMIRROR_BATCH:+"-DCMAKE_UNITY_BUILD_BATCH_SIZE=$MODELMIRROR_BATCH"} "$@" >/dev/null
}

# compile FOLDER [TARGET]
compile() {
  cmake --build "$root/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}" \
    --target "${2:-all}" >&2
}

find_conda() {
  local program
  for program in ${MODELMIRROR_CONDA:-micromamba mamba conda}; do
    command -v "$program" && return
  done
  fail "found no ${MODELMIRROR_CONDA:-micromamba, mamba or conda};" \
    "install conda-forge's micromamba, and put it on PATH or name it in MODELMIRROR_CONDA"
}

# conda_environment PREFIX PACKAGE...: makes it from conda-forge, unless it has them already.
conda_environment() {
  local prefix=$1 conda
  shift
  # Written last, so that an interrupted install is made again and the tests do not use it.
  local receipt=$prefix/requested
  if [[ -f $receipt && $(<"$receipt") == "$*" ]]; then return; fi

  conda=$(find_conda)
  say "Installing $* in $prefix"
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels \
    --channel "${MODELMIRROR_CONDA_CHANNEL:-conda-forge}" "$@" >&2
  echo "$*" >"$receipt"
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
  local folder=$1 launcher=()
  shift
  # GCC 12's sanitizers cannot start under the wide address randomisation of recent kernels.
  if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi
  # Scenarios spend most of their time waiting, so more of them run than there are cores.
  "${launcher[@]}" ctest --test-dir "$root/$folder" --parallel $((2 * cores)) \
    --output-on-failure --no-tests=error --progress "$@"
}

# test_sanitized FOLDER SANITIZERS [CTEST_OPTION...]
# Built with g++, because its handling of coroutines is one of the things being checked.
test_sanitized() {
  local folder=$1 sanitizers=$2
  shift 2
  CXX=g++ configure "$folder" -DMODELMIRROR_SANITIZE="$sanitizers" -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_CXX_FLAGS_DEBUG='-O0 -g1 -D_GLIBCXX_ASSERTIONS' -DCMAKE_UNITY_BUILD_BATCH_SIZE=32
  stage "Building with -fsanitize=$sanitizers" compile "$folder"
  UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1} stage Testing run_tests "$folder" "$@"
}
