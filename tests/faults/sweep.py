"""Runs one command again and again in fault_host, failing another call each time, and judges what it leaves."""

import collections
import json
import os
import random
import re
import shutil
import subprocess
from dataclasses import dataclass, field

from programs import BUILD
from training import read_safetensors

# A message must name the cause, and never blame the user's file for it.
CAUSES = {
    "alloc": "(out of|no|fit in) memory|memory ran out|Cannot allocate memory|Resource temporarily unavailable",
    "read": "Input/output error|io_uring.*Bad file descriptor",
    "write": "No space left on device|the disk is full",
    "sync": "Input/output error",
    "file": "Input/output error",
    "cuda": "(?i)cuda|GPU",
    "kernel": r"cuda:\d",
    "nccl": r"cuda:\d",
}
NO_FAULT = {"FAULT": "none:0"}  # which spares the listing of every call
CHECKPOINT, PREVIOUS = "run/checkpoint.safetensors", "run/previous.safetensors"
SIMULATED = {"kernel": "kernels", "nccl": "nccl_calls"}  # These fail later, on the GPU, so the simulator injects them.
UNSTEADY = re.compile(
    r"seconds|_per_s|_bytes$|reads$|_waits$|^(hit_rate|gpu_step|gpu_rows|host_rows|peer_rows"  # measurements
    r"|plan|io|collective|sweeps"  # what a run may choose anew
    r"|file|first|count|checksum)$"  # where a ledger has put a version
)


@dataclass
class Scenario:
    command: list
    before: list = field(default_factory=list)  # commands that leave the earlier store, run or predictions
    env: dict = field(default_factory=dict)
    kinds: tuple = ("alloc", "read", "write", "sync", "file")


@dataclass
class Outcome:
    status: int
    events: list
    errors: list
    log: list


def steady(value):
    """Keeps every key, and the values that follow from the command alone."""
    if isinstance(value, dict):
        return {key: None if UNSTEADY.search(key) else steady(item) for key, item in value.items()}
    return [steady(item) for item in value] if isinstance(value, list) else value


def meaning(name, path):
    if name.endswith(".json"):
        return steady(json.loads(path.read_text()))
    if name.endswith(".jsonl"):
        return [steady(json.loads(line)) for line in path.read_text().splitlines()]
    if name.endswith(".safetensors"):
        tensors, metadata = read_safetensors(path)
        return {n: t.tobytes() for n, t in tensors.items()}, steady(json.loads(metadata["gnnstream"]))
    if name.endswith(".rows"):
        return None  # Their places depend on timing, and weights_hash covers their values.
    if name.endswith(".html"):
        return re.findall(r"<(?:h\d|table|svg|/html)\b", path.read_text())
    return path.read_bytes()


def difference(a, b, place=""):
    """The first place at which two values differ, or None."""
    if a == b:
        return None
    if isinstance(a, dict) and isinstance(b, dict):
        if a.keys() != b.keys():
            return f"{place}: only one has {sorted(a.keys() ^ b.keys())}"
        return next(d for key in a if (d := difference(a[key], b[key], f"{place}/{key}")))
    if isinstance(a, list | tuple) and isinstance(b, list | tuple) and len(a) == len(b):
        return next(d for i in range(len(a)) if (d := difference(a[i], b[i], f"{place}/{i}")))
    return f"{place}: {a!r:.80} and {b!r:.80}"


def functions(frames):
    """Names a stack of LIBRARY+OFFSET."""
    names = []
    for library, offset in (frame.rsplit("+", 1) for frame in frames[:6]):
        path = BUILD / ("lib" if "gnnstream" in library else "tests") / library
        names += subprocess.check_output(["addr2line", "-fe", path, offset], text=True).split()[:1]
    return " < ".join(names)


class Host:
    def __init__(self, folder):
        self.folder, self.work = folder, folder / "work"
        self.work.mkdir()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        # Leaks are counted in every build, and at much less cost.
        env = os.environ | {"ASAN_OPTIONS": "detect_leaks=0", "OMP_NUM_THREADS": "1"}
        self.process = subprocess.Popen([BUILD / "tests" / "fault_host"], env=env, **pipes)

    def close(self):
        self.process.communicate()

    def run(self, command, env):
        words = [self.work, *(f"{name}={value}" for name, value in env.items()), *command, "--json"]
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        status = int(self.process.stdout.readline())
        events, errors, log = (
            (self.folder / name).read_text(errors="replace").splitlines() for name in ("stdout", "stderr", "log")
        )
        errors = [line for line in errors if not line.startswith(f"{command[0]}: note: ")]
        return Outcome(status, [steady(json.loads(e)) for e in events], errors, [line.split() for line in log])

    def succeed(self, command, env):
        outcome = self.run(command, env)
        assert outcome.status == 0, (command, outcome.errors)
        return outcome

    def contents(self):
        return {str(p.relative_to(self.work)): p.read_bytes() if p.is_file() else None for p in self.work.rglob("*")}

    def restore(self, contents):
        shutil.rmtree(self.work)
        self.work.mkdir()
        for name, data in sorted(contents.items()):
            (self.work / name).mkdir() if data is None else (self.work / name).write_bytes(data)

    def meanings(self):
        """By name, where a ledger's random one becomes a count."""
        found = {}
        for path in sorted(self.work.rglob("*")):
            name = re.sub(r"\w{16}(?=\.rows)", "", str(path.relative_to(self.work)))
            while name in found:
                name = f"another {name}"
            found[name] = meaning(name, path) if path.is_file() else None
        return found


class Sweep:
    def __init__(self, host, name, scenario):
        self.host, self.name, self.scenario = host, name, scenario
        host.restore({})
        for command in scenario.before:
            host.succeed(command, scenario.env | NO_FAULT)
        self.earlier, self.earlier_files = host.contents(), host.meanings()
        counts = host.folder / "counts.json"
        self.whole = host.succeed(scenario.command, scenario.env | {"GNN_SIM_COUNTS": counts})
        assert self.whole.log[-1] == ["held", "0", "0"]
        self.files = host.meanings()
        # For each kind, the calls in order: (the fault that fails it, its stack).
        self.calls = {kind: [] for kind in scenario.kinds}
        for kind, stack in (line for line in self.whole.log[:-1] if line[0] in self.calls):
            self.calls[kind].append((f"{kind}:{len(self.calls[kind]) + 1}", stack))
        for kind in SIMULATED.keys() & self.calls.keys():
            for gpu, count in enumerate(json.loads(counts.read_text())["devices"]):
                faults = [f"{kind}:{gpu}:{n + 1}" for n in range(count[SIMULATED[kind]])]
                self.calls[kind] += [(fault, (name, fault)) for fault in faults]
        self.tally = collections.Counter()

    def choose(self, kind, depth, seen):
        """`all` fails every call alone, and `sites` one of each stack not yet seen. Both also fail the first of such
        a stack with all that follow it. A number draws as many of the faults of `sites`."""
        rng = random.Random(f"{os.environ.get('GNN_FAULTS_SEED', 0)} {self.name} {kind}")
        stacks = collections.defaultdict(list)
        for fault, stack in self.calls[kind]:
            stacks[stack].append(fault)
        new = [faults for stack, faults in stacks.items() if (kind, stack) not in seen]
        alone = [fault for fault, _ in self.calls[kind]] if depth == "all" else [rng.choice(faults) for faults in new]
        chosen = alone + [faults[0] + "+" for faults in new if kind not in SIMULATED]
        if depth.isdigit():
            return rng.sample(chosen, min(len(chosen), int(depth)))
        seen.update((kind, stack) for stack in stacks)
        return chosen

    def attempt(self, fault):
        """What went wrong under this fault, or None."""
        kind = fault.split(":")[0]
        self.host.restore(self.earlier)
        env = self.scenario.env | {"FAULT": fault} | ({"GNN_SIM_FAIL": fault} if kind in SIMULATED else {})
        outcome = self.host.run(self.scenario.command, env)
        stack = next((line[1:] for line in outcome.log if line[0] == "fired"), None)
        # Threads may make fewer calls than when they were counted.
        self.tally[kind, "refused" if outcome.status else "absorbed" if stack or kind in SIMULATED else "missed"] += 1
        problem = self.judge(kind, outcome)
        return problem and f"{fault}: {problem}; in {functions(stack or [])}"

    def judge(self, kind, outcome):
        if outcome.status not in (0, 1) or len(outcome.errors) != outcome.status:
            return f"status {outcome.status} with {outcome.errors[:8]}"
        if outcome.log[-1:] != [["held", "0", "0"]]:
            return f"leaked blocks and files: {outcome.log[-1:]} {outcome.errors}"
        contents = self.host.contents()
        if outcome.status == 0:
            return difference(outcome.events, self.whole.events, "events") or self.judge_result()
        if not re.search(CAUSES[kind], outcome.errors[0]):
            return f"the message hides the cause: {outcome.errors[0]}"
        if strays := [name for name in contents if "/." in f"/{name}"]:
            return f"left {strays}"
        told = outcome.events
        return difference(told, self.whole.events[: len(told)], "events") or self.judge_remains(contents)

    def judge_result(self):
        spare = {PREVIOUS: self.files[PREVIOUS]} if PREVIOUS in self.files else {}  # It needs a hard link.
        return difference(spare | self.host.meanings(), self.files)

    def judge_remains(self, contents):
        """A store or an export is the earlier or the new one. A run resumes, to the same end."""
        if contents == self.earlier:
            return None
        command, files = self.scenario.command, self.host.meanings()
        if command[0] != "gnn-train":
            return None if files in (self.earlier_files, self.files) else f"half done: {sorted(files)}"
        if CHECKPOINT not in files and CHECKPOINT not in self.earlier:
            return f"left {sorted(files)} without a checkpoint" if files.keys() - {"run"} else None
        if CHECKPOINT not in files:
            return "the checkpoint is gone"
        if "--force" in command and contents[CHECKPOINT] == self.earlier[CHECKPOINT]:
            return difference(files, self.earlier_files, "the earlier run")
        again = [word for word in command if word != "--force"] + ["--resume"]
        resumed = self.host.run(again, self.scenario.env | NO_FAULT)
        if resumed.status:
            return f"it does not resume: {resumed.errors}"
        *ending, metrics = self.ending(self.host.meanings())
        *wanted, all_metrics = self.ending(self.files)
        if "--force" in command and "run/metrics.jsonl" not in files:  # They could not take the earlier run's place.
            all_metrics = all_metrics[len(all_metrics) - len(metrics) :]
        return difference([ending, metrics], [wanted, all_metrics], "resumed")

    @staticmethod
    def ending(files):
        summary = {key: files["run/summary.json"][key] for key in ("weights_hash", "loss", "steps", "valid", "test")}
        metrics = [event for event in files["run/metrics.jsonl"] if event["event"] != "start"]
        names = sorted(name for name in files if name != PREVIOUS and not name.endswith(".rows"))
        return summary, files["run/weights.safetensors"][0], names, metrics
