"""Jobs that are written with transformers, peft and torchvision."""

import subprocess

from tests.capture.dry_run.harness import JOBS, PYTHON, DryRunTest, needs_pytorch


@needs_pytorch
class LibrariesTest(DryRunTest):
    def save_model(self) -> None:
        subprocess.run(
            [PYTHON, "-B", JOBS / "libraries.py", "save_model", "gpt"], cwd=self.folder, capture_output=True, check=True
        )

    def test_the_trainer_with_lora(self) -> None:
        self.save_model()
        answer = self.dry_run("libraries.py", "trainer", "gpt")
        dump, trained = self.dump(), self.said["trained"]
        self.assertEqual((answer["steps"], answer["purposes"]["parameters"]), (3, self.said["all"]))
        self.assertEqual(
            (sum(dump.sizes_of("optimiser_state")), sum(dump.sizes_of("gradients"))), (2 * trained + 4 * 4, 3 * trained)
        )
        adapters = [
            it for it in dump.named("aten::mm") if it.facts["module"].endswith("h.1.attn.c_attn.lora_A.default")
        ]
        self.assertEqual([(it.flops, it.facts["precision"]) for it in adapters], [(2 * 8 * 256 * 512 * 8, "bf16")] * 9)
        self.assertEqual(answer["held_back"]["written"], [str(self.folder / "trained")])
        self.assertFalse((self.folder / "trained").exists())

    def test_generate_runs_to_its_length(self) -> None:
        self.save_model()
        answer = self.dry_run("libraries.py", "generate", "gpt")
        self.assertEqual(self.said["lengths"], [23, 23])
        self.assertEqual(
            [answer["purposes"][key] for key in ("parameters", "activations")], [self.said["parameters"], 0]
        )
        heads = [
            kernel.flops for kernel in self.dump().kernels if kernel.facts.get("module") == "GPT2LMHeadModel.lm_head"
        ]
        self.assertEqual([flops for flops in heads if flops], [2 * 512 * 8000] * 40)

    def test_a_resnet_with_workers_and_a_gradient_scaler(self) -> None:
        answer = self.dry_run("libraries.py", "resnet")
        self.assertEqual((answer["steps"], self.said["scale"]), (3, 65536))
        self.assertEqual(
            [answer["purposes"][key] for key in ("parameters", "optimiser_state")], [self.said["parameters"]] * 2
        )
        first = self.dump().named("convolution")[0]
        self.assertEqual((first.facts["module"], first.facts["precision"]), ("ResNet.conv1", "fp16"))
        self.assertEqual(first.flops, 2 * 16 * 64 * 112 * 112 * 3 * 7 * 7)
        # The real cuDNN has told the convolutions' workspaces.
        self.assertNotIn("cuDNN's workspace is unknown", " ".join(guess["what"] for guess in answer["guesses"]))

    def test_mixtral_does_the_same_arithmetic_expert_by_expert_as_grouped(self) -> None:
        for implementation in ("eager", "grouped_mm"):
            answer = self.dry_run("libraries.py", "mixtral", implementation)
            self.assertEqual(answer["purposes"]["parameters"], self.said["parameters"])
            flops = sum(it.flops for it in self.dump().kernels if it.facts.get("module", "").endswith(".experts"))
            self.assertEqual(flops, 3 * 3 * 2 * (2048 * 2) * (3 * 1024 * 2048), implementation)

    def test_an_extensions_own_kernel_leaves_no_stale_values(self) -> None:
        answer = self.dry_run("libraries.py", "suppresses")
        self.assertEqual(self.said["kept"], 3)
        self.assertIn("every element", answer["guesses"][0]["what"])

    def test_nothing_is_pushed_to_the_hub(self) -> None:
        self.dry_run("plain.py", "uploads")
        self.assertIn("create_repo is refused", self.said["error"])
