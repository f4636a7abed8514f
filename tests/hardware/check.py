"""`make check-gpu`: the GPU tests and the benchmarks' checks, on the GPUs of this machine."""

import json
import os
import subprocess
import sys

from tests.buildtree import BUILD, clean_environment

SUITES = "library experts windows"
COLLECTIVES = "allreduce reducescatter reduce alltoall allgather gather scatter broadcast sendrecv"
ON_WINDOWS = "allreduce reducescatter alltoall allgather"

# All ranks are on this machine, and some pretend that it is several.
SETTINGS = {"NCCL_CONF_FILE": "/dev/null", "NCCL_SOCKET_IFNAME": "lo", "NCCL_MNNVL_ENABLE": "0"}


def find_gpus(environment: dict[str, str]) -> list[str]:
    survey = [str(BUILD / "src/cli/tutti"), "info", "--json"]
    node = json.loads(subprocess.run(survey, env=environment, stdout=subprocess.PIPE).stdout)
    if not node["gpus"]:
        reasons = "".join(f"\n  {finding['text']}" for finding in node["findings"])
        sys.exit(f"check-gpu: no GPU was found, so nothing was tested.{reasons}")
    return [gpu["name"] for gpu in node["gpus"]]


def commands(simulated: bool) -> list[str]:
    selection = os.environ.get("SELECTION", "*")
    sweep = f"-b 8 -e {'32K' if simulated else '256M'} -f 8 -n 1 -w 0 -T 300"
    return [
        *(f"tests/{name}/suite --jobs 1 --filter gpu/{selection}" for name in SUITES.split()),
        *(f"perf/{name}_bench --memory gpu {sweep}" for name in COLLECTIVES.split()),
        *(f"perf/{name}_bench --memory gpu {sweep} -R 2" for name in ON_WINDOWS.split()),
        f"perf/allreduce_bench --memory gpu {sweep} -d bfloat16 -G 2",
        f"perf/moe_bench --memory gpu -n 1 -w 0 -T 300{' --hidden 256' if simulated else ''}",
    ]


def passes(command: str, environment: dict[str, str]) -> bool:
    print(f"== {command}", flush=True)
    done = subprocess.run(command.split(), env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        print(done.stdout, flush=True)
    return done.returncode == 0


def main() -> None:
    environment = clean_environment() | SETTINGS
    gpus = find_gpus(environment)
    machine = f"{len(gpus)} x {', '.join(sorted(set(gpus)))}"
    print(f"check-gpu: testing on {machine}")
    if len(gpus) == 1:
        print("check-gpu: all ranks share this GPU, so no link between GPUs is tested")
    environment["GPUS_PRESENT"] = str(len(gpus))
    failed = [each for each in commands("(simulated)" in machine) if not passes(each, environment)]
    if failed:
        sys.exit(f"check-gpu: failed on {machine}:" + "".join(f"\n  {each}" for each in failed))
    print(f"check-gpu: passed on {machine}")


if __name__ == "__main__":
    main()
