#!/usr/bin/env bash
# Usage: pack.sh BUILD_DIR. Writes BUILD_DIR/gnnstream-gpu.tar.gz, which run.sh turns into a test of a GPU host.
set -euo pipefail
shopt -s inherit_errexit

die() {
    echo "pack.sh: $*" >&2
    exit 1
}

[[ $# == 1 && -d $1 ]] || die "usage: pack.sh BUILD_DIR"
build=$(realpath "$1")
source=$(realpath "$(dirname "$0")/../..")
archive=$build/gnnstream-gpu.tar.gz
limit_mib=40
programs=("$build"/bin/gnn-{train,predict,ingest,info,partition,bench} "$build"/tests/test_{conformance,precision,step})
plugin=$build/lib/libgnn-cuda.so

[[ -f $plugin ]] || die "$plugin is not built; it needs the CUDA toolkit"
for program in "${programs[@]}"; do [[ -x $program ]] || die "$program is not built"; done
for program in "$build"/tests/test_{device_sampler,ranks}; do [[ ! -x $program ]] || programs+=("$program"); done

stage=$(mktemp -d "$build/gpu-bundle.XXXXXX")
trap 'rm -rf "$stage"' EXIT
root=$stage/gnnstream-gpu
mkdir -p "$root"/{bin,lib/system,src}

cp "${programs[@]}" "$root/bin"
cp "$plugin" "$root/lib"
strip --strip-debug "$root"/bin/* "$root/lib/libgnn-cuda.so"
cp "$source/tools/gpu-bundle/run.sh" "$root"
(cd "$source" && cp --parents bench/{gpu_compare,harness,peers/make_graph,peers/torch_sage}.py "$root")
(cd "$source" && cp --parents cuda/*.cu cuda/*.cuh cuda/*.map base/*.h include/*.h nn/*.h nn/*.def sampler/*.h "$root/src")

# The C and C++ run times go apart, because the host's are the better choice whenever they are new enough.
libraries=$(ldd "${programs[@]}" | grep -oP '^\s.*?\K/\S+(?= \(0x)' | sort -u)
for library in $libraries; do
    case ${library##*/} in
    ld-linux*) cp -L "$library" "$root/lib/system/ld.so" ;;
    libc.so.*) cp -L "$library" "${library%/*}"/{libdl.so.2,libpthread.so.0,librt.so.1} "$root/lib/system" ;;
    libm.so.* | libmvec.so.* | libstdc++.so.* | libgcc_s.so.*) cp -L "$library" "$root/lib/system" ;;
    libdl.so.* | libpthread.so.* | librt.so.*) ;; # Came with libc, since NVIDIA's libraries ask for them.
    *) cp -L "$library" "$root/lib" ;;
    esac
done

strip --strip-debug "$root"/lib/libgnnstream.so.*

tar -C "$stage" --owner=0 --group=0 -czf "$stage/archive" gnnstream-gpu
mib=$(($(stat -c %s "$stage/archive") >> 20))
((mib < limit_mib)) || die "the archive takes $mib MiB, and must stay under $limit_mib"
mv "$stage/archive" "$archive"
echo "$archive ($((mib + 1)) MiB): unpack it on the GPU host and run gnnstream-gpu/run.sh"
