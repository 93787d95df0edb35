"""Usage: training_step.py distilgpt2|resnet18. One AdamW step of a pretrained model, to be recorded.

It needs `transformers` or `timm`, which download the model from the Hugging Face hub.
"""

import sys

import torch

torch.manual_seed(0)
if sys.argv[1] == "distilgpt2":
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").train()
    tokens = torch.randint(0, model.config.vocab_size, (2, 32))
    loss = model(input_ids=tokens, labels=tokens).loss
else:
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).train()
    loss = torch.nn.functional.cross_entropy(model(torch.randn(4, 3, 224, 224)), torch.randint(0, 1000, (4,)))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
loss.backward()
optimizer.step()
