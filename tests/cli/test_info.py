"""`tutti info`, on the simulator's machines and the verbs double."""

import json
import re
import tempfile
import unittest
from pathlib import Path

from tests.cli.tool import TOOL, run, short_allreduce, simulated, tutti, with_double

ANY_DISTANCE = {"NCCL_NET_GDR_LEVEL": "SYS"}  # simulated GPUs are on no PCI bus


def info(before=(), status=0, **variables):
    done = run([*before, TOOL, "info", "--json"], **variables)
    assert (done.returncode, done.stderr) == (status, ""), done
    return json.loads(done.stdout)


def with_nics(devices, machine="hgx-h100 --gpus-per-host 2", limit=None, **variables):
    limited = ["prlimit", f"--memlock={limit}"] if limit else []
    before = [*limited, *with_double(), *simulated(f"{machine} --leaks fail")]
    return info(before, VERBS_DOUBLE_DEVICES=devices, **variables)


def findings(report, severity="warning"):
    return "\n".join(each["text"] for each in report["findings"] if each["severity"] == severity)


class Machines(unittest.TestCase):
    def test_each(self):
        cases = {
            "hgx-h100": ("off", "vmm", True, True, None),
            "hgx-h100 --no-multicast": ("off", "vmm", True, False, None),
            "hgx-h100-ppcie": ("protected-pcie", "vmm", True, False, "cannot span nodes"),
            "hgx-b200-cc": ("encrypted-nvlink", "vmm", True, False, "NCCL_TUTTI_KEY_FILE"),
            "pcie": ("off", "vmm", False, False, None),
            "pcie-no-p2p": ("off", "host", False, False, "no peer access"),
        }
        for machine, (*expected, warning) in cases.items():
            with self.subTest(machine):
                report = info(simulated(f"{machine} --leaks fail"), NCCL_NET="Socket")
                (domain,) = report["domains"]
                facts = [domain[key] for key in ("path", "nvlink", "multicast")]
                self.assertEqual([report["confidential"], *facts], expected)
                self.assertEqual((domain["gpus"], domain["clique"]), (list(range(8)), None))
                self.assertEqual(len({gpu["bus_id"] for gpu in report["gpus"]}), 8)
                self.assertRegex(findings(report), warning or "^$")

    def test_nvlink_between_hosts_needs_imex(self):
        (domain,) = info(simulated("nvl72"))["domains"]
        self.assertTrue(domain["clique"] and domain["multicast"], domain)
        report = info(simulated("nvl72 --no-imex"))
        self.assertIsNone(report["domains"][0]["clique"])
        self.assertIn("IMEX channel", findings(report))

    def test_settings_that_give_up_nvlink(self):
        report = info(simulated("hgx-h100"), NCCL_P2P_DISABLE="1", NCCL_SHM_DISABLE="1")
        self.assertEqual([each["gpus"] for each in report["domains"]], [[i] for i in range(8)])
        self.assertIn("Unset NCCL_P2P_DISABLE", findings(report))

    def test_a_broken_gpu_hides_no_other(self):
        machine = "hgx-h100 --fail cuDevicePrimaryCtxRetain:call=3"
        report = info(simulated(machine), status=1, NCCL_NET="Socket")
        self.assertEqual(report["domains"][0]["gpus"], [0, 1, 3, 4, 5, 6, 7])
        self.assertRegex(findings(report, "error"), "^GPU 2 cannot be used")


class Network(unittest.TestCase):
    def test_it_says_what_a_job_then_logs(self):
        variables = {"VERBS_DOUBLE_DEVICES": "2,no-dmabuf", **ANY_DISTANCE}
        before = [*with_double(), *simulated("hgx-h100 --gpus-per-host 2")]
        text = run([*before, TOOL, "info"], **variables).stdout
        foretold = re.findall(r"GPU (\d): .* NIC (\S+) .* GPUDirect (\S+)", text)
        apart = {"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1", "NCCL_DEBUG": "INFO"}
        bench = short_allreduce("-g 2 -b 8 -e 8")
        log = run([*before, *bench], **variables, **apart).stderr
        logged = re.findall(r"Rank (\d) is in domain .* by IB on (\S+): (\S+),", log)
        self.assertEqual((foretold, len(foretold)), (sorted(logged), 2), log)

    def test_a_port_that_is_down(self):
        devices = "mlx5_0 mlx5_1,down mlx5_2,nvlink"
        report = with_nics(devices, **ANY_DISTANCE)
        self.assertEqual([gpu["nics"] for gpu in report["gpus"]], [["mlx5_0:1"]] * 2)
        self.assertEqual([gpu["gpudirect"] for gpu in report["gpus"]], ["dma-buf"] * 2)
        self.assertRegex(findings(report), ": mlx5_1:1 is down. Check")
        self.assertNotIn("is down", findings(with_nics(devices, NCCL_IB_HCA="^mlx5_1")))

    def test_no_port(self):
        report = with_nics("2,down")
        self.assertEqual((report["transport"], report["gpus"][0]["nics"]), ("Socket", ["lo"]))
        self.assertRegex(findings(report), "fall back to TCP.*is down")
        report = with_nics("2,down", status=1, NCCL_NET="IB")
        self.assertEqual((report["transport"], report["gpus"][0]["nics"]), (None, []))

    def test_no_gpudirect(self):
        for report, remedy in [
            (with_nics("2,no-dmabuf,no-peermem", **ANY_DISTANCE), "modprobe nvidia-peermem"),
            (with_nics("2"), "NCCL_NET_GDR_LEVEL"),
        ]:
            self.assertEqual((report["transport"], report["gpus"][1]["gpudirect"]), ("IB", None))
            self.assertIn(remedy, findings(report))

    def test_the_limit_on_locked_memory(self):
        for devices, transport in [("2,memlock", "Socket"), ("2", "IB")]:
            report = with_nics(devices, limit=65536)
            self.assertEqual(report["transport"], transport)
            self.assertRegex(findings(report), "65536.*ulimit -l unlimited")


class Settings(unittest.TestCase):
    def test_values_and_their_sources(self):
        with tempfile.NamedTemporaryFile("w") as file:
            Path(file.name).write_text("NCCL_MAX_CTAS=4\nNCCL_NET=IB\n")
            settings = info(NCCL_CONF_FILE=file.name, NCCL_NET="socket")["settings"]
        self.assertEqual(
            settings["NCCL_MAX_CTAS"], {"value": "4", "source": f"{file.name}, line 1"}
        )
        self.assertEqual(settings["NCCL_NET"], {"value": "Socket", "source": "environment"})
        self.assertEqual(settings["NCCL_IB_DISABLE"], {"value": "0", "source": "default"})

    def test_every_mistake_is_told(self):
        report = info(status=1, NCCL_MAX_CTAS="x", NCCL_PROTO="\udcff", NCCL_TUTTI_TIMOUT="5")
        self.assertRegex(findings(report, "error"), "NCCL_MAX_CTAS is.*\nNCCL_PROTO is")
        self.assertIn("Did you mean NCCL_TUTTI_TIMEOUT?", findings(report))

    def test_no_secret_is_shown(self):
        for token in ("swordfish", "swordfish" * 200):
            for words in ("info", "info --json"):
                done = tutti(words, NCCL_TUTTI_JOB_TOKEN=token, NCCL_DEBUG="INFO")
                self.assertIn("<hidden>", done.stdout)
                self.assertNotIn("swordfish", done.stdout + done.stderr)

    def test_the_tool_carries_no_kernels(self):
        self.assertNotIn("kernel_image", run(["nm", TOOL]).stdout)
        self.assertIn("carrier_choose", run(["nm", TOOL]).stdout)


if __name__ == "__main__":
    unittest.main(verbosity=2)
