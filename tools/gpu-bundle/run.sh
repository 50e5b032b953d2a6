#!/usr/bin/env bash
# Tests and times gnnstream on this host's GPUs. It installs nothing.
#
# Usage: run.sh [--rebuild] [FOLDER]
#   FOLDER            keeps the logs (default: ./gnnstream-gpu-results); graphs and runs are removed at the end
#   --rebuild         compile the plugin with this host's nvcc, even if the packed one loads
#   GNN_CUDA_PLUGIN   test this plugin in place of the packed one
#   GNN_NCCL_LIBRARY  use this NCCL in place of the first one found
set -uo pipefail

root=$(dirname "$(realpath "$0")")
launcher=()
n_failed=0
left_out=()

die() {
    echo "run.sh: $*" >&2
    exit 1
}

program() {
    "${launcher[@]}" "$root/bin/$1" "${@:2}"
}

# check NAME COMMAND...: runs it with its output in NAME.log.
check() {
    if "${@:2}" >"$logs/$1.log" 2>&1; then
        echo "passed: $1"
    else
        echo "FAILED: $1"
        tail -n 15 "$logs/$1.log" | sed 's/^/    /'
        n_failed=$((n_failed + 1))
        return 1
    fi
}

nvcc_path() {
    command -v nvcc || command -v /usr/local/cuda/bin/nvcc
}

# Every file of NVIDIA's on this host that matches a pattern: the toolkit's first, since they match nvcc, then those
# that came with PyTorch.
find_nvidia() {
    local nvcc torch folders=()
    nvcc=$(nvcc_path) && folders+=("$(dirname "$(realpath "$nvcc")")"/../{lib64,lib,include})
    torch=$(python3 -c 'from importlib.util import find_spec; print(find_spec("torch").origin)' 2>/dev/null) &&
        folders+=("${torch%/*/*}"/{nvidia/*,torch}/{lib,include})
    for folder in "${folders[@]}"; do find -L "$folder" -maxdepth 1 -type f -name "$1" 2>/dev/null; done
}

find_cublas() {
    find_nvidia 'libcublas.so.??'
}

choose_nccl() {
    # The simulator's GPUs mean nothing to a real NCCL.
    [[ ${GNN_NCCL_LIBRARY:-} ]] || ((simulated)) || GNN_NCCL_LIBRARY=$({
        find_nvidia libnccl.so.2
        PATH=$PATH:/sbin ldconfig -p | grep -oP 'libnccl\.so\.2 .*=> \K.*'
    } 2>/dev/null | head -n 1)
    export GNN_NCCL_LIBRARY
}

# Only our programs see our libraries, which the host's own tools may be too old for.
choose_launcher() {
    local path
    path=$root/lib:$(find_cublas | sed 's|/[^/]*$|:|' | tr -d '\n')${LD_LIBRARY_PATH:-}
    launcher=(env "LD_LIBRARY_PATH=${path%:}")
    program gnn-train --help &>/dev/null && return
    echo "This host's C or C++ library is too old for the programs; using the packed ones."
    launcher=("$root/lib/system/ld.so" --library-path "$root/lib/system:${path%:}")
    program gnn-train --help >/dev/null || die "the programs do not start on this host"
}

rebuild_plugin() {
    local nvcc cublas
    nvcc=$(nvcc_path) || die "there is no nvcc to rebuild the plugin with"
    cublas=$(find_cublas | head -n 1)
    [[ $cublas ]] || die "found no cuBLAS, either beside nvcc or in PyTorch's packages"
    echo "Rebuilding the plugin with $nvcc and $cublas"
    export GNN_CUDA_PLUGIN=$scratch/libgnn-cuda.so
    # Relative paths, because nvcc splits the options that it passes on at spaces.
    (cd "$root/src" && "$nvcc" -std=c++17 -O2 -lineinfo -arch=native -shared -I . cuda/*.cu -o "$GNN_CUDA_PLUGIN" \
        -Xcompiler "-fPIC,-idirafter,${cublas%/*}/../include" \
        -Xlinker --version-script=cuda/exports.map -ldl \
        -L "${cublas%/*}" -Xlinker "-l:${cublas##*/}") || die "the plugin does not compile here"
}

# train STORE DEVICES MODEL STEPS [FLAGS]: prints the summary.
train() {
    program gnn-train "$scratch/$1" --out "$scratch/run" --force --devices "$2" --model "$3" --max-steps "$4" \
        --fanout 15,10,5 --hidden 256 --batch-size "$batch_size" --no-eval --json "${@:5}" | tail -n 1
}

number() {
    grep -oP "\"$1\": *\K-?[0-9][0-9.eE+-]*"
}

# why_no_gpu [DEVICE]: a conformance test that skips has found no GPU to open, and says why.
why_no_gpu() {
    local text
    text=$(unset GNN_REQUIRE_GPU && program test_conformance "${1:-cuda:0}" 2>&1)
    [[ $? == 77 ]] && echo "$text"
}

choose_plugin() {
    local reason
    if ((rebuild)); then
        rebuild_plugin
    elif [[ ! ${GNN_CUDA_PLUGIN:-} ]]; then
        export GNN_CUDA_PLUGIN=$root/lib/libgnn-cuda.so
        reason=$(why_no_gpu) || return 0
        [[ $reason == *"no NVIDIA"* ]] && die "$reason"
        echo "The packed plugin does not load: $reason"
        rebuild_plugin
    fi
}

sanitize() {
    local sanitizer tool
    if ((simulated)); then
        left_out+=("compute-sanitizer (it needs a real GPU)")
    elif sanitizer=$(PATH=$PATH:$(dirname "$(realpath "$(nvcc_path)")") command -v compute-sanitizer); then
        for tool in memcheck racecheck initcheck synccheck; do
            check "$tool" "$sanitizer" --tool "$tool" --error-exitcode 1 --target-processes all \
                "${launcher[@]}" "$root/bin/test_conformance" cuda:0
        done
    else
        left_out+=("compute-sanitizer (this host has none)")
    fi
}

# losses_agree MODEL DEVICES [FLAGS]
losses_agree() {
    local steps cpu gpu batch_size=64
    for steps in 1 5; do
        cpu=$(train small cpu "$1" $steps | number loss) || return
        gpu=$(train small "$2" "$1" $steps "${@:3}" | number loss) || return
        echo "step $steps: cpu $cpu, $2 $gpu"
        awk -v a="$cpu" -v b="$gpu" 'BEGIN { exit !(a - b < 1e-3 && b - a < 1e-3) }' || return
    done
}

# predictions_agree MODEL DEVICES MODE
predictions_agree() {
    local device files=() batch_size=64
    train small cpu "$1" 2 --hidden 32 --fanout 5,5 >/dev/null || return
    seq 0 19 >"$scratch/ids.txt"
    for device in cpu "$2"; do
        files+=("$scratch/$device.csv")
        program gnn-predict "$scratch/run" --out "${files[-1]}" --force --nodes "$scratch/ids.txt" --logits \
            --mode "$3" --devices "$device" || return
    done
    # From the third column on, since a near tie may change the label.
    awk -F , 'NR == FNR { cpu[FNR] = $0; next }
        FNR > 1 { split(cpu[FNR], a); for (i = 3; i <= NF; i++) if ((a[i] - $i) ^ 2 > 1e-6) wrong++ }
        END { print wrong + 0, "logits differ in", FNR - 1, "rows"; exit wrong || FNR != 21 }' "${files[@]}"
}

check_predictions() {
    local model mode
    for mode in sampled exact; do
        for model in sage gcn gat; do check "predict-$mode-$model" predictions_agree $model cuda:0 $mode; done
        check "predict-$mode-auto" predictions_agree sage auto $mode
    done
}

# packed_test LOG TEST ARGUMENTS...: for a test that the build may have lacked.
packed_test() {
    if [[ -x $root/bin/$2 ]]; then check "$1" program "${@:2}"; else left_out+=("$1 ($2 was not built)"); fi
}

check_samplers() {
    packed_test device-sampler test_device_sampler cuda:0
    for sampler in gpu pinned cpu; do check loss-sampler-$sampler losses_agree sage cuda:0 --sampler $sampler; done
}

check_ranks() {
    local n_gpus
    # Asked of CUDA, because nvidia-smi also lists the GPUs that CUDA_VISIBLE_DEVICES hides.
    n_gpus=$(why_no_gpu cuda:9999 | grep -oP 'this machine has \K[0-9]+')
    packed_test ranks-on-one-gpu test_ranks cuda:0,cuda:0
    if ((n_gpus > 1)); then
        packed_test ranks-on-all-gpus test_ranks "$(seq -s , -f 'cuda:%g' 0 $((n_gpus - 1)))"
    else
        left_out+=("ranks-on-all-gpus (this host has one)")
    fi
    if [[ ${GNN_NCCL_LIBRARY:-} ]]; then
        check loss-nccl losses_agree sage cuda:0 --collective nccl
    else
        left_out+=("loss-nccl (found no libnccl.so.2; GNN_NCCL_LIBRARY can name one)")
    fi
    check loss-two-ranks losses_agree sage cuda:0,cuda:0
    check loss-auto losses_agree sage auto
}

generate() {
    [[ -e $scratch/$1 ]] || check "generate-$1" program gnn-bench generate --preset "$1" --store "$scratch/$1"
}

benchmark() {
    local batch_size=1024 steps=200
    generate "$1" && check "benchmark-$1" train "$1" cuda:0 sage $steps &&
        echo "    $(number seeds_per_s <"$logs/benchmark-$1.log") seeds/s over $steps steps, with no warm-up"
}

show_log() {
    sed 's/^/    /' "$logs/$1.log"
}

time_kernels() {
    local flags=()
    ((simulated)) && flags=(--rows 200)
    check kernels program gnn-bench kernels --devices cuda:0 "${flags[@]}" && show_log kernels
}

# Python must not see our libraries, so it starts our programs through scripts that hold the launcher.
compare_with_pytorch() {
    local name precision
    if ! python3 -c 'import numpy, torch; assert torch.cuda.is_available()' &>/dev/null; then
        left_out+=("the comparison with PyTorch (python3 has no numpy, or no torch that sees a GPU)")
        return
    fi
    mkdir "$scratch/bin"
    for name in gnn-train gnn-ingest; do
        printf '#!/usr/bin/env bash\nexec %s "$@"\n' "${launcher[*]@Q} ${root@Q}/bin/$name" >"$scratch/bin/$name"
        chmod +x "$scratch/bin/$name"
    done
    for precision in fp32 tf32 bf16; do
        check "pytorch-$precision" python3 -B "$root/bench/gpu_compare.py" --bin "$scratch/bin" \
            --work "$scratch/compare" --precision $precision && show_log "pytorch-$precision"
    done
}

rebuild=0
[[ ${1:-} == --rebuild ]] && rebuild=1 && shift
[[ $# -le 1 && ${1:-} != -* ]] || die "usage: run.sh [--rebuild] [FOLDER]"
logs=$(realpath -m "${1:-gnnstream-gpu-results}")
mkdir -p "$logs" && scratch=$(mktemp -d "$logs/scratch.XXXXXX") || exit
trap 'rm -rf "$scratch"' EXIT

nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader 2>/dev/null | tee "$logs/gpu.log"
choose_launcher
choose_plugin
simulated=$(grep -c -m 1 libgnn-simulator "$GNN_CUDA_PLUGIN")
choose_nccl

export GNN_REQUIRE_GPU=1
check conformance program test_conformance cuda:0 || die "the GPU is absent or computes wrongly; see $logs"
for name in precision step; do check $name program test_$name cuda:0; done
sanitize
generate small || die "cannot go on without a graph"
for model in sage gcn gat; do check "loss-$model" losses_agree $model cuda:0; done
check_samplers
check_ranks
check_predictions
time_kernels
if ((simulated)); then
    left_out+=("the benchmarks (the simulator's speed means nothing)")
else
    for preset in small medium; do benchmark $preset; done
    compare_with_pytorch
fi

for item in "${left_out[@]}"; do echo "NOT RUN: $item"; done
((n_failed == 0)) || die "$n_failed checks failed; see $logs"
echo "Every check that ran has passed. Logs are in $logs"
