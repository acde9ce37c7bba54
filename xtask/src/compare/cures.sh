# shellcheck shell=bash
# cures.sh FIX IMPORTS PROBE [SYSROOT] runs these three commands in turn in the working folder, in a copy of the whole system.
# The copy is an overlay whose changes are kept in memory. It must be started in a mount namespace of its own, as root.
set -euo pipefail
export FIX=$1 IMPORTS=$2 PROBE=$3 SYSROOT=${4-} FOLDER=$PWD
# /dev/shm is no part of the overlay's lower layer, so the changes can be mounted on it.
mount -t tmpfs -o size=60% changes /dev/shm
mkdir /dev/shm/{upper,work,copy}
mount -t overlay -o lowerdir=/,upperdir=/dev/shm/upper,workdir=/dev/shm/work,redirect_dir=on copy /dev/shm/copy
mount --bind /dev /dev/shm/copy/dev
mount -t tmpfs shared /dev/shm/copy/dev/shm
mount -t proc proc /dev/shm/copy/proc
mount --bind /sys /dev/shm/copy/sys

# A case's root is cut down to Python and its libraries. So the host's apt works out the packages, and they are
# unpacked into that root. Its own libraries are kept.
apt_for_root() {
  if [[ $1 != install ]]; then command apt-get "$@"; return; fi
  local cache archive
  cache=$(mktemp -d)
  command apt-get --download-only --no-install-recommends -o Dir::State::status=/dev/null -o "Dir::Cache::archives=$cache" "$@" || return
  for archive in "$cache"/*.deb; do
    dpkg-deb --fsys-tarfile "$archive" | tar -x -C "$SYSROOT" --keep-directory-symlink --skip-old-files || return
  done
  ldconfig -r "$SYSROOT"
}

inside() {
  cd "$FOLDER" || exit
  ulimit -c 0
  if [[ -n $SYSROOT ]]; then
    mount --bind "$SYSROOT/usr/local" /usr/local || exit
    apt-get() { apt_for_root "$@"; }
    # It has no shell and no installer either, so what a fix would run inside it is run here, with the host's tools.
    chroot() { if [[ $2 == sh ]]; then eval "$4"; else "${@:2}"; fi; }
  fi
  eval "$FIX" || exit
  echo '=== imports ==='
  [[ -z $IMPORTS ]] || bash -c "$IMPORTS"
  echo '=== probe ==='
  bash -c "exec env $PROBE"
  exit
}

export -f apt_for_root inside
chroot /dev/shm/copy bash -c inside 2>&1
