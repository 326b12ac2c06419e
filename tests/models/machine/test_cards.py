"""The table of cards, and the names that they go by."""

import subprocess
from pathlib import Path

from tests.support.harness import COMMAND, FAULTS, MIB
from tests.support.machines import MachineTest

SEEN_MIB = {
    "t4": 15360 - 448,
    "v100": 16160,
    "v100-32gb": 32768 - 274,
    "a100-40gb": 40960 - 519,
    "a10g": 22587,
    "l4": 23034 - 469,
    "l40s": 45373,
    "rtx3090": 24259,
    "rtx4090": 24081,
    "rtx5090": 32109,
    "rtx-a6000": 48676,
    "rtx-pro-6000-server": 97887 - 635,
    "h100-pcie": 81559 - 551,
    "h100-nvl": 95830 - 509,
    "b200": 182631,
}
SPELLINGS = {
    "t4": ["T4", "Tesla T4", "nvidia-tesla-t4"],
    "v100": ["Tesla V100-SXM2-16GB", "V100 16G"],
    "v100-32gb": ["Tesla V100-SXM2-32GB", "v100_32g", "V100-32"],
    "a100": ["NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe", "a100-80gb"],
    "a100-40gb": ["NVIDIA A100-SXM4-40GB", "A100 40GB", "A100-PCIE-40GB"],
    "h100": ["NVIDIA H100 80GB HBM3", "H100 SXM5", "h100-sxm"],
    "h100-pcie": ["NVIDIA H100 PCIe"],
    "h100-nvl": ["NVIDIA H100 NVL"],
    "gh200": ["NVIDIA GH200 480GB"],
    "gb200": ["NVIDIA GB200"],
    "b300": ["NVIDIA B300 SXM6 AC"],
    "rtx4090": ["NVIDIA GeForce RTX 4090", "RTX-4090", "4090", "rtx_4090 24GB"],
    "rtx-a6000": ["NVIDIA RTX A6000", "a6000"],
    "rtx6000-ada": ["NVIDIA RTX 6000 Ada Generation", "6000ada"],
    "rtx-pro-6000": ["NVIDIA RTX PRO 6000 Blackwell Workstation Edition", "rtxpro6000"],
    "rtx-pro-6000-max-q": ["NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition"],
    "rtx-pro-6000-server": ["NVIDIA RTX PRO 6000 Blackwell Server Edition"],
    "mi300a": ["AMD Instinct MI300A"],
    "mi355x": ["AMD Instinct MI355X"],
}


class CardTest(MachineTest):
    def test_the_memory_is_what_cuda_sees(self) -> None:
        figures = {
            machine["name"]: {figure["name"]: figure["default"] for figure in machine["parameters"]}
            for machine in self.json("list", "machines")
        }
        for name, mib in SEEN_MIB.items():
            self.assertEqual(figures[name]["memory.hbm.capacity"], f"{mib} MiB")
        self.assertNotIn("memory.host.capacity", figures["mi300a"])

    def test_usual_spellings(self) -> None:
        for name, spellings in SPELLINGS.items():
            for spelling in spellings:
                self.assertEqual(self.json("replay", "gen:scan,size:1MiB", "--machine", spelling)["machine"], name)

    def test_another_card_is_not_taken_for_a_known_one(self) -> None:
        for other in ("RTX 4090 Laptop GPU", "RTX 3090 Ti", "L40", "A10", "Quadro RTX 6000", "A100 64GB", "GH200 144G"):
            self.refused(["replay", "gen:scan", "--machine", other], "no file and no preset")

    def test_a_file_comes_before_a_card_of_its_name(self) -> None:
        self.write("t4", 'extends = "h100"\n[[memory]]\nname = "hbm"\ncapacity = "3 GiB"\n')
        words: list[str | Path] = [COMMAND, "advise", FAULTS / "22gib-job-told-80gb-card.csv", "--machine", "t4"]
        self.assertIn("No setting can help in 2.49 GiB", subprocess.check_output(words, cwd=self.folder, text=True))

    def test_advise_names_the_smallest_few(self) -> None:
        advice = self.json("advise", FAULTS / "22gib-job-told-80gb-card.csv")
        self.assertEqual([card["name"] for card in advice["cards"]], ["rtx4090", "rtx3090", "rtx5090"])
        self.assertEqual((advice["card"], advice["card"]["usable"]), (advice["cards"][0], (24081 - 520) * MIB))
