"""One training step of a PyTorch model.

Usage: torch_step.py ARCHITECTURE [compiled] [autocast]
"""

import sys

import torch
import transformers
from torch import nn

TEXT = "The quick brown fox jumps over the lazy dog, and then it runs back into the forest to sleep."


def tokens(name):
    ids = transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids
    return {"input_ids": ids, "labels": ids}


def language_model(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model, {**tokens(name), "use_cache": False}


def bert():
    name = "google-bert/bert-base-uncased"
    return transformers.AutoModelForMaskedLM.from_pretrained(name), tokens(name)


def experts():
    """The hub has no small mixture of experts with trained weights."""
    sizes = {"vocab_size": 512, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 4}
    config = transformers.MixtralConfig(**sizes, num_attention_heads=4, num_key_value_heads=2)
    ids = torch.randint(0, 512, (2, 16))
    return transformers.MixtralForCausalLM(config), {"input_ids": ids, "labels": ids, "use_cache": False}


def classifier(name):
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return model, {"pixel_values": torch.rand(2, 3, 224, 224) * 2 - 1, "labels": torch.tensor([1, 7])}


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(1000, 128)
        self.lstm = nn.LSTM(128, 256, num_layers=2, dropout=0.1, batch_first=True)
        self.head = nn.Linear(256, 1000)

    def forward(self, ids):
        logits = self.head(self.lstm(self.embedding(ids[:, :-1]))[0])
        return {"loss": nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())}


ARCHITECTURES = {
    "gpt2": lambda: language_model("distilbert/distilgpt2"),
    "llama": lambda: language_model("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "experts": experts,
    "bert": bert,
    "vit": lambda: classifier("google/vit-base-patch16-224"),
    "resnet": lambda: classifier("microsoft/resnet-50"),
    "lstm": lambda: (Recurrent(), {"ids": torch.randint(0, 1000, (4, 33))}),
}

torch.manual_seed(0)
model, batch = ARCHITECTURES[sys.argv[1]]()
device = torch.get_default_device().type
optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-4)
forward = torch.compile(model) if "compiled" in sys.argv else model
with torch.autocast(device, dtype=torch.bfloat16, enabled="autocast" in sys.argv):
    loss = forward(**batch)["loss"]
loss.backward()
norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
optimizer.step()
print("loss", loss.item(), "gradient norm", norm.item())
