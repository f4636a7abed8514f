"""What one chaos run does, drawn from its seed."""

import random
from dataclasses import dataclass

from tests.buildtree import BUILD, configured

HOSTS = [[0, 1], [0, 1, 2], [0, 0, 1], [0, 1, 0, 1]]
DRIVER_CALLS = {
    "cuEventCreate": 10,
    "cuEventRecordWithFlags": 6,
    "cuEventSynchronize": 1,
    "cuLaunchKernelEx": 8,
    "cuMemAddressReserve": 3,
    "cuMemCreate": 1,
    "cuMemHostAlloc": 3,
    "cuMemMap": 3,
    "cuMemSetAccess": 3,
    "cuLibraryLoadData": 1,
    "cuStreamGetCaptureInfo": 6,
    "cuStreamWaitEvent": 6,
}  # with about how often a rank makes each
VERBS_CALLS = {
    "ibv_create_cq": 1,
    "ibv_create_qp": 1,
    "ibv_modify_qp": 3,
    "ibv_poll_cq": 50,
    "ibv_post_srq_recv": 3,
    "ibv_post_send": 6,
    "ibv_query_port": 1,
    "ibv_reg_mr": 1,
}


@dataclass
class Scenario:
    seed: int
    memory: str
    transport: str
    hosts: list[int]  # by rank
    calls: int
    fault: str
    victim: int
    line: int  # of the victim's output, after which the fault comes: 1 is in init
    delay: float  # from that line, in seconds
    detail: str


def transports() -> list[str]:
    optional = {"tls": "OPENSSL", "ucx": "UCX", "verbs": "VERBS"}
    status = (BUILD / "config.status").read_text()
    built = [name for name, part in optional.items() if f'"HAVE_{part}_TRUE"]=""' in status]
    return ["mapped", "tcp", *built]


def draw_call(dice: random.Random, calls: dict[str, int]) -> tuple[str, int]:
    function = dice.choice(sorted(calls))
    return function, dice.randint(1, calls[function])


def draw_detail(dice: random.Random, fault: str) -> str:
    if fault == "stop":
        return f"{dice.uniform(0.1, 3):.1f}"
    if fault == "system":
        return f"{int(2 ** dice.uniform(0, 8))} {dice.choice([1, 1, 3, 20])}"
    if fault == "driver":
        return "{}:call={}".format(*draw_call(dice, DRIVER_CALLS)) + dice.choice(["", "+"])
    if fault == "verbs":
        return "fail {} {} 5".format(*draw_call(dice, VERBS_CALLS))
    if fault == "port":
        return dice.choice(["down mlx5_0", "mute mlx5_0", "break-pair mlx5_0", "reset mlx5_0"])
    return ""


def draw(seed: int) -> Scenario:
    dice = random.Random(seed)
    memory = dice.choice(["host", "host", "gpu"]) if configured("CUDA_MAJOR") else "host"
    transport = dice.choice(transports())
    hosts = dice.choice([[0, 0], [0, 0, 0, 0]] if transport == "mapped" else HOSTS)
    faults = ["kill", "kill", "stop", "system", "system"] + ["driver"] * 3 * (memory == "gpu")
    faults += ["cut"] * (transport != "mapped") + ["verbs", "port"] * 2 * (transport == "verbs")
    fault = dice.choice(faults)
    calls = 30 if memory == "host" else 6
    line = 1 if dice.random() < 0.25 else dice.randint(2, calls)
    delay = dice.random() * (0.02 if memory == "gpu" or line == 1 else 0.001)
    victim = dice.randrange(len(hosts))
    detail = draw_detail(dice, fault)
    return Scenario(seed, memory, transport, hosts, calls, fault, victim, line, delay, detail)
