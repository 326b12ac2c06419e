"""Jobs that use transformers, peft and torchvision:  libraries.py JOB [ARGUMENT...]"""

from typing import Any

import torch
from common import run_named, say, train


def save_model(folder: str) -> None:
    from transformers import GPT2Config, GPT2LMHeadModel

    GPT2LMHeadModel(GPT2Config(vocab_size=8000, n_layer=2, n_embd=512, n_head=8, eos_token_id=0)).save_pretrained(
        folder
    )


def trainer(folder: str) -> None:
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

    model = get_peft_model(AutoModelForCausalLM.from_pretrained(folder), LoraConfig(task_type="CAUSAL_LM", r=8))
    say(
        all=sum(p.nbytes for p in model.parameters()),
        trained=sum(p.nbytes for p in model.parameters() if p.requires_grad),
    )
    rows = [{"input_ids": list(range(256)), "labels": list(range(256))}] * 640
    settings = TrainingArguments("trained", bf16=True, logging_steps=1, save_steps=1, disable_tqdm=True)
    Trainer(model, settings, train_dataset=rows).train()


def generate(folder: str) -> None:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16, device_map="cuda")
    prompt = torch.tensor([[5, 6, 7]], device="cuda")
    lengths = [model.generate(prompt, max_new_tokens=20, do_sample=samples).shape[1] for samples in (False, True)]
    say(lengths=lengths, parameters=sum(parameter.nbytes for parameter in model.parameters()))


def resnet() -> None:
    import torchvision

    model = torchvision.models.resnet18().cuda()
    optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1, 0.9), torch.amp.GradScaler()
    say(parameters=sum(parameter.nbytes for parameter in model.parameters()))
    images = torchvision.datasets.FakeData(160, transform=torchvision.transforms.ToTensor())
    for batch, labels in torch.utils.data.DataLoader(images, 16, shuffle=True, num_workers=2, pin_memory=True):
        with torch.autocast("cuda"):
            loss = torch.nn.functional.cross_entropy(model(batch.cuda(non_blocking=True)), labels.cuda())
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        say(scale=scaler.get_scale())


def suppresses() -> None:
    import torchvision

    boxes = torch.tensor([[0.0, 0, 9, 9], [1, 1, 9, 9], [20, 20, 30, 30]], device="cuda")
    say(kept=len(torchvision.ops.nms(boxes, torch.tensor([3.0, 2, 1], device="cuda"), 0.5)))


def mixtral(implementation: str) -> None:
    from transformers import MixtralConfig, MixtralForCausalLM

    sizes: dict[str, Any] = {"hidden_size": 1024, "intermediate_size": 2048, "num_hidden_layers": 1, "vocab_size": 4000}
    with torch.device("cuda"):
        model = MixtralForCausalLM(MixtralConfig(**sizes, experts_implementation=implementation)).bfloat16()
    tokens = torch.randint(4000, (2, 1024), device="cuda")
    say(parameters=sum(parameter.nbytes for parameter in model.parameters()))
    train(model.parameters(), lambda: model(tokens, labels=tokens).loss, fused=True)


run_named(globals())
