"""The words that PyTorch's precision flags give, as a user's process may have set them."""

from support.worker_code import answer_of, dialect_of

# Each statement, with the words for shortcuts that it must give.
OLD_FLAGS = {
    "pass": ["tf32-convolutions"],
    "torch.backends.cudnn.allow_tf32 = False": [],
    "torch.backends.cudnn.enabled = False": [],
    "torch.set_float32_matmul_precision('high')": ["tf32", "tf32-convolutions"],
}
ALL_FLAGS = {
    **OLD_FLAGS,
    "torch.backends.cuda.matmul.fp32_precision = 'tf32'": ["tf32", "tf32-convolutions"],
    "torch.backends.cudnn.conv.fp32_precision = 'ieee'": [],
    "torch.backends.fp32_precision = 'tf32'": ["tf32", "tf32-convolutions"],
    "torch.backends.cuda.matmul.allow_fp16_accumulation = True": [
        "tf32-convolutions",
        "float16-accumulators",
    ],
}
READ_WORDS = """
import os, torch, torch_arithmetic
torch.cuda.get_device_capability = lambda device: (9, 0)
torch_arithmetic.drops_bits_of_products = lambda device: False
def words():
    return [each for each in torch_arithmetic.cuda_words("cuda") if each.startswith(("tf32", "float16-acc"))]
answer = {}
for statement in given["flags"]:
    near, far = os.pipe()
    if os.fork() == 0:
        exec(statement)
        own = words()
        exec("\\n".join(given["target"]))
        os.write(far, json.dumps([own, words()]).encode())
        os._exit(0)
    os.close(far)
    answer[statement] = json.loads(os.read(near, 1000))
"""


def assert_flags_are_read_and_turned_off(target, flags, environment=None):
    given = {"flags": list(flags), "target": dialect_of("torch")["devices"]["cuda"]["statements"]}
    assert answer_of(target, READ_WORDS, given, environment) == {
        statement: [words, []] for statement, words in flags.items()
    }
