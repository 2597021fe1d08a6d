#!/bin/sh
# Installs Ollie's built files. Only the last line acts, so a copy that was cut short does nothing.
set -eu

usage() {
  cat <<'END'
Usage: install.sh [FLAGS] [FOLDER | URL]

Installs olliesrv and toolsrv from a folder or URL that holds them and SHA256SUMS.
The default is this script's own folder, or else the dist folder of its checkout.

  --prefix DIR      install into DIR/bin (default: ~/.local)
  --no-remote       leave out the Linux toolsrv files, which are sent to SSH hosts
  --target OS-ARCH  take this target's files (default: this host's)
END
}

say() { printf '%s\n' "$@" >&2; }
fail() { say "install.sh: $1"; exit 1; }
abandon() { fail "$1. Nothing was installed."; }
misused() { say "install.sh: $1" "See: install.sh --help"; exit 2; }
has() { command -v "$1" >/dev/null 2>&1; }
quoted() { printf "'%s'" "$(printf '%s' "$1" | sed "s/'/'\\\\''/g")"; }

read_arguments() {
  prefix=${HOME:+$HOME/.local} remote=yes target='' origin=''
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) usage; exit 0 ;;
      --no-remote) remote='' ;;
      --prefix= | --target=) misused "${1%=} needs a value" ;;
      --prefix=*) prefix=${1#*=} ;;
      --target=*) target=${1#*=} ;;
      --prefix | --target)
        case ${2-} in '' | -*) misused "$1 needs a value" ;; esac
        if [ "$1" = --prefix ]; then prefix=$2; else target=$2; fi
        shift
        ;;
      -*) misused "unknown flag $1" ;;
      '') misused "the folder or URL is empty" ;;
      *) [ -z "$origin" ] || misused "unexpected argument $1"; origin=$1 ;;
    esac
    shift
  done
  # No shell expands the tilde of --prefix=~/x.
  case $prefix in
    '') misused "HOME is not set; give --prefix" ;;
    \~ | \~/*) prefix=${HOME:?}${prefix#?} ;;
    /*) ;;
    *) prefix=$PWD/$prefix ;;
  esac
  bin=${prefix%/}/bin
}

find_origin() {
  if [ -z "$origin" ] && [ -f "$0" ]; then
    origin=$(dirname -- "$0")
    [ -f "$origin/SHA256SUMS" ] || origin=$origin/../dist
  fi
  case $origin in
    '') misused "name the folder or URL to install from" ;;
    http://* | https://*) has curl || has wget || fail "downloading needs curl or wget; install one" ;;
    *://*) misused "$origin is neither a folder nor an http or https URL" ;;
    *) [ -f "$origin/SHA256SUMS" ] ||
      fail "$origin holds no SHA256SUMS; name a release's folder or URL, or run deno task build --all" ;;
  esac
  origin=${origin%/}
}

detect_target() {
  system=$(uname -s) machine=$(uname -m)
  case $system in
    Linux)
      os=linux
      if ! getconf GNU_LIBC_VERSION >/dev/null 2>&1 && ldd --version 2>&1 | grep -q musl; then
        fail "this host uses musl, and the built files need glibc; run Ollie from source with this system's Deno"
      fi
      ;;
    Darwin)
      os=darwin
      # Under Rosetta, uname says x86_64.
      [ "$(/usr/sbin/sysctl -n hw.optional.arm64 2>/dev/null)" != 1 ] || machine=arm64
      ;;
    MINGW* | MSYS* | CYGWIN* | Windows*) fail "Ollie does not run on Windows; install it inside WSL 2" ;;
    *) fail "there are no built files for $system, only for Linux and macOS; run Ollie from source with Deno" ;;
  esac
  case $machine in
    x86_64 | amd64) target=$os-x86_64 ;;
    aarch64 | arm64) target=$os-aarch64 ;;
    *) fail "there are no built files for $machine processors, only for x86-64 and arm64" ;;
  esac
}

find_hasher() {
  for hasher in sha256sum shasum sha256 openssl; do
    if has "$hasher"; then return; fi
  done
  fail "verifying needs sha256sum, shasum, sha256 or openssl; install one"
}

# Reads stdin, since these tools escape odd file names in their output.
digest() {
  case $hasher in
    shasum) shasum -a 256 ;;
    openssl) openssl dgst -sha256 -r ;;
    *) "$hasher" ;;
  esac | sed 's/ .*//'
}

download() {
  if has curl; then
    # A redirect may not drop encryption.
    case $1 in https:*) redirects='=https' ;; *) redirects='=http,https' ;; esac
    curl -fsSL --globoff --proto-redir "$redirects" --connect-timeout 30 \
      --speed-limit 1 --speed-time 60 -o "$2" "$1"
  elif wget --version >/dev/null 2>&1; then
    wget -nv --timeout=60 --tries=1 -O "$2" "$1"
  else
    # BusyBox's, some builds of which crash when given a timeout.
    wget -q -O "$2" "$1"
  fi
}

fetch() {
  case $origin in
    *://*) say "Downloading $1"; download "$origin/$1" "$stage/$1" ;;
    *) cat <"$origin/$1" >"$stage/$1" ;;
  esac || abandon "cannot copy $origin/$1 into $bin; check the source and the free space"
}

listed_digest() {
  tr -d '\r' <"$stage/SHA256SUMS" | sed -n "s/^\([0-9a-f]\{64\}\) [ *]$1\$/\1/p"
}

# Stages the release's file $1, verified, to be installed as $2.
prepare() {
  [ ! -d "$bin/$2" ] || abandon "$bin/$2 is a folder; move it away"
  if [ ! -f "$stage/$1" ]; then
    expected=$(listed_digest "$1")
    [ -n "$expected" ] || abandon "$origin/SHA256SUMS does not list $1; deno task build --all makes it"
    fetch "$1"
    [ "$(digest <"$stage/$1")" = "$expected" ] ||
      abandon "$1 does not match its checksum; download or build it again"
    chmod 755 "$stage/$1"
  fi
  ln "$stage/$1" "$stage/ready/$2" 2>/dev/null || cp -p "$stage/$1" "$stage/ready/$2" ||
    abandon "cannot write $2 into $bin; make room there"
}

prepare_remote_files() {
  for name in toolsrv-linux-x86_64 toolsrv-linux-aarch64; do
    if [ -n "$remote" ] && [ -n "$(listed_digest "$name")" ]; then
      prepare "$name" "$name"
    elif [ -e "$bin/$name" ]; then
      say "$bin/$name is from an earlier install, and is not updated."
    elif [ -n "$remote" ]; then
      say "$origin has no $name, which SSH hosts of that kind need; deno task build --all makes it."
    fi
  done
}

advise() {
  found=$(command -v olliesrv || true)
  # shellcheck disable=SC3013 # POSIX has -ef since 2024, and the shells had it long before.
  if [ "$found" -ef "$bin/olliesrv" ]; then
    :
  elif [ -n "$found" ]; then
    say "PATH finds $found instead. Remove it, or put $bin first on PATH."
  else
    say "$bin is not on PATH. Add this to your shell's profile:" "  export PATH=$(quoted "$bin"):\"\$PATH\""
  fi
  [ -z "$upgrade" ] || say "A running service keeps its version until: olliesrv stop"
}

main() {
  read_arguments "$@"
  case $target in
    '') detect_target ;;
    linux-x86_64 | linux-aarch64 | darwin-x86_64 | darwin-aarch64) ;;
    *) misused "there is no target $target; a target is linux or darwin, then -x86_64 or -aarch64" ;;
  esac
  find_origin
  find_hasher

  # Inside the destination, so that each file arrives by a rename and a running one is left alone.
  { (umask 022 && mkdir -p "$bin") && stage=$(mktemp -d "$bin/.ollie-install.XXXXXX"); } 2>/dev/null ||
    fail "cannot write $bin; give another --prefix, or use sudo"
  trap 'rm -rf "$stage"' EXIT
  trap 'exit 1' HUP INT PIPE TERM
  mkdir "$stage/ready"

  fetch SHA256SUMS
  prepare "olliesrv-$target" olliesrv
  prepare "toolsrv-$target" toolsrv
  prepare_remote_files
  # With a cache of its own, so that sudo leaves nothing of root's in the user's.
  version=$(OLLIE_CACHE_PATH=$stage/cache "$stage/ready/olliesrv" --version </dev/null) ||
    abandon "olliesrv-$target does not run here; it needs a folder without noexec and, on Linux, glibc 2.27"

  upgrade=''
  [ ! -e "$bin/olliesrv" ] || upgrade=yes
  sync "$stage/ready"/* 2>/dev/null || true
  trap '' HUP INT TERM
  mv -f "$stage/ready"/* "$bin/" || fail "cannot replace every file in $bin; check their owner, and install again"
  printf 'Installed %s in %s\n' "$version" "$bin"
  advise
}

{ main "$@"; }
