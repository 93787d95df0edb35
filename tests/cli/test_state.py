"""Optimizers, schedulers, clipping and layers with state: sound ones are decided, and faults are flagged."""

import pytest

from support.campaign import Campaign
from support.targets import NEW, OLD

PRELUDE = """\
import torch, warnings
from torch import nn, optim
from torch.optim.lr_scheduler import *
warnings.simplefilter("ignore")
torch.manual_seed(0)

def weights(dtype=torch.float32):
    made = nn.Parameter(torch.randn(3, 5, dtype=dtype))
    made.grad = torch.randn_like(made)
    return [made]

def descend(kind, dtype=torch.float32, **options):
    own = weights(dtype)
    optimizer = kind(own, **options)
    for _ in range(3):
        own[0].grad = torch.randn_like(own[0])
        optimizer.step()

def minimise(**options):
    own = weights()
    def closure():
        own[0].grad = own[0].detach() ** 3 + own[0].detach()
        return (own[0].detach() ** 4 / 4 + own[0].detach() ** 2 / 2).sum()
    optim.LBFGS(own, max_iter=4, **options).step(closure)

def schedule(make, rate=0.5, arguments=lambda epoch: ()):
    scheduler = make(optim.SGD(weights(), rate, momentum=0.9))
    for epoch in range(1, 10):
        scheduler.step(*arguments(epoch))

def scale():
    own, scaler = weights(), torch.amp.GradScaler("cpu", growth_interval=2)
    optimizer = optim.SGD(own, 0.1)
    for value in (1.0, 2.0, float("inf")):
        scaler.scale(torch.ones(()))
        own[0].grad = torch.full((3, 5), value)
        scaler.step(optimizer)
        scaler.update()

def normalise(layer):
    for training in (True, True, False):
        layer.train(training)(torch.randn(2, 3, 4))
"""
SOUND = """\
for kind in (optim.ASGD, optim.Rprop, optim.Adafactor, optim.Muon):
    descend(kind)
descend(optim.Adam, torch.complex64, lr=torch.tensor(0.1), maximize=True, amsgrad=True)
descend(optim.RMSprop, foreach=True, centered=True)
minimise(line_search_fn="strong_wolfe")
counter = iter(range(1, 99))
for rate in (lambda: 0.5, lambda: torch.tensor(0.5)):
    for make in (
        lambda o: SequentialLR(o, [LinearLR(o), CosineAnnealingLR(o, 2, 0.01), StepLR(o, 2)], [3, 7]),
        lambda o: ChainedScheduler([ConstantLR(o, 0.3, 2), ExponentialLR(o, 0.9), MultiStepLR(o, [2, 2, 5])]),
        lambda o: PolynomialLR(o, 6, 2),
        lambda o: LambdaLR(o, lambda _: 1 / next(counter)),
        lambda o: MultiplicativeLR(o, lambda epoch: 0.9),
        lambda o: CyclicLR(o, 0.1, 1, 2, 3, "triangular2"),
        lambda o: OneCycleLR(o, 1, 12, three_phase=True),
        lambda o: CosineAnnealingWarmRestarts(o, 2, 2),
        lambda o: optim.swa_utils.SWALR(o, 0.05, 4),
    ):
        schedule(make, rate())
schedule(lambda o: ReduceLROnPlateau(o, patience=1, cooldown=1), arguments=lambda epoch: [abs(epoch - 3)])
schedule(lambda o: CosineAnnealingWarmRestarts(o, 2, 2), arguments=lambda epoch: [epoch * 0.75])
nn.utils.clip_grad_norm_(weights() + weights(), 0.5, 3)
nn.utils.clip_grad_value_(weights(), 0.5)
scale()
normalise(nn.BatchNorm1d(3, momentum=None))
normalise(nn.LazyInstanceNorm1d())
"""
# Each fault changes a few words of the library's own source.
PLANTER = """\
import inspect, sys, textwrap
def plant(owner, name, old, new):
    function = inspect.unwrap(getattr(owner, name))
    source = textwrap.dedent(inspect.getsource(function))
    assert old in source, old
    scope = {}
    exec("from __future__ import annotations\\n" + source.replace(old, new), function.__globals__, scope)
    function.__code__ = inspect.unwrap(scope[name]).__code__
"""
FAULTS = {
    "torch.optim.ASGD.step": (
        "plant(sys.modules['torch.optim.asgd'], '_single_tensor_asgd', 'step - t0', 'step + 1 - t0')\n"
        "descend(optim.ASGD, t0=0)"
    ),
    "torch.optim.Muon.step": (
        "plant(sys.modules['torch.optim._muon'], '_zeropower_via_newtonschulz', 'beta=b', 'beta=-b')\n"
        "descend(optim.Muon, ns_steps=1)"
    ),
    "torch.optim.LBFGS.step": "plant(optim.LBFGS, 'step', 'ys / y.dot(y)', 'ys / s.dot(s)'); minimise()",
    "torch.optim.lr_scheduler.PolynomialLR.step": (
        "plant(PolynomialLR, 'get_lr', '** self.power', '* self.power')\n"
        "schedule(lambda o: PolynomialLR(o, 6, 2))"
    ),
    "torch.optim.lr_scheduler.SequentialLR": (
        "plant(SequentialLR, '__init__', '_update_param_group_val(group,', 'group.__setitem__(')\n"
        "schedule(lambda o: SequentialLR(o, [ConstantLR(o), StepLR(o, 2)], [2]), torch.tensor(0.5))"
    ),
    "torch.nn.utils.clip_grad_value_": (
        "plant(nn.utils, 'clip_grad_value_', 'min=-clip_value', 'min=0')\n"
        "nn.utils.clip_grad_value_(weights(), 0.5, foreach=False)"
    ),
    "torch.nn.BatchNorm1d": (
        "plant(nn.BatchNorm1d, 'forward', '1.0 / float(', '0.5 / float(')\n"
        "normalise(nn.BatchNorm1d(3, momentum=None))"
    ),
}


def judge(program, code):
    result = program.run("judge", "--out", "out", "--target", NEW, "-c", PRELUDE + code)
    return Campaign(program.folder / "out", result)


def test_sound_steps_are_decided(ulpfuzz):
    judged = judge(ulpfuzz, SOUND)
    assert (judged.report["unjudged"], judged.result.returncode) == ([], 0), judged.result.stdout


@pytest.fixture(scope="module")
def planted(new_program):
    return judge(new_program(), PLANTER + "\n".join(FAULTS.values()))


@pytest.mark.parametrize("api", FAULTS)
def test_a_planted_fault_is_flagged(planted, api):
    assert api in [
        name for each in planted.report["findings"] if each["rank"] == "wrong" for name in each["apis"]
    ]


def test_a_search_finds_the_sequence_that_shares_its_tensor_rate(ulpfuzz):
    words = ["--api", "torch.optim.lr_scheduler.SequentialLR", "--calls", "200", "--seed", "1", "--jobs", "1"]
    assert ulpfuzz.run("fuzz", "--out", "new", "--target", NEW, *words).returncode == 0
    assert ulpfuzz.run("fuzz", "--out", "old", "--target", OLD, *words).returncode == 1
