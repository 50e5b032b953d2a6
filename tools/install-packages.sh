#!/bin/sh
# Installs whichever Debian or Ubuntu packages are missing: install-packages.sh build|test|lint|fuzz
set -eu

packages="build-essential cmake ninja-build pkg-config liblmdb-dev liburing-dev libzstd-dev zlib1g-dev libxxhash-dev
  libyaml-dev libjansson-dev libdnnl-dev libmetis-dev"
[ "$1" = build ] || packages="$packages libcmocka-dev python3 python3-numpy python3-pytest python3-venv
  libopenmpi-dev openmpi-bin"
[ "$1" != lint ] || packages="$packages clang-format clang-tidy libomp-dev git"
[ "$1" != fuzz ] || packages="$packages clang libclang-rt-dev libomp-dev"

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu, so make sure that you have the likes of:" $packages >&2
  exit 0
fi
missing=
for package in $packages; do
  dpkg-query -W -f='${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing" >&2
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
