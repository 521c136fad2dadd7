"""The one loop, and the measurements on networks, against plain references."""

import copy
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import fitwright as fw
from fitwright.core.budget import Budget
from fitwright.nets.fronts import mel_bands
from fitwright.training import journal
from fitwright.training.augment import augmented
from fitwright.training.batches import Batches
from fitwright.training.hardware import Hardware
from fitwright.training.loop import Loop, Phase
from fitwright.training.pace import Pace
from fitwright.verbs.diagnose.networks.curvature import curvature
from scenery import quick, stripes

CPU, X = Hardware.of("cpu"), torch.linspace(-1, 1, 96).view(32, 3).sin()
Y = X @ torch.tensor([[1.0], [-2], [3]])


def squared(net, batch, progress):
    return (net(batch[0]) - batch[1]).square().mean()


def phase_of(net, loss=squared, **named):
    return Phase(net, loss, torch.optim.SGD(net.parameters(), 0.1, 0.9), **named)


def run(phases, steps=12, hardware=CPU, **named):
    load = lambda rows: (X[rows].to(hardware.device), Y[rows].to(hardware.device))  # noqa: E731
    loop = Loop(phases, Batches(np.arange(32), load, 8, **named), Pace(steps), hardware)
    return loop, list(loop.run(Budget(math.inf)))


def test_the_loop_is_the_textbook_one():
    ours = nn.Linear(3, 1)
    plain = phase_of(copy.deepcopy(ours))
    loop, _ = run([phase_of(ours)])
    for rows in map(loop.batches.of_step, range(12)):
        plain.optimizer.zero_grad()
        squared(plain.net, (X[rows], Y[rows]), 0).backward()
        plain.optimizer.step()
    torch.testing.assert_close(ours.weight, plain.net.weight)


def test_running_out_of_memory_changes_the_pieces_and_not_the_result():
    def greedy(net, batch, progress):
        if len(batch[0]) > 3:
            torch.empty(2**60, dtype=torch.uint8)
        return squared(net, batch, progress)

    whole = nn.Linear(3, 1)
    loop, _ = run([phase_of(pieces := copy.deepcopy(whole), greedy)])
    run([phase_of(whole)])
    torch.testing.assert_close(pieces.weight, whole.weight)
    assert "in pieces of 2" in next(loop.notes())


def test_phases_take_turns_and_edits_run_in_their_places():
    calls, one, other = [], nn.Linear(3, 1), nn.Linear(3, 1)
    start, silence = one.weight.clone(), lambda net: net.zero_grad()
    run(
        [phase_of(one, edit_grads=(silence,)), phase_of(other, every=4, after_step=(calls.append,))]
    )
    assert calls == [other] * 3
    assert one.weight.equal(start)


def test_every_pass_has_every_row_once():
    batches = Batches(np.arange(10), list, 4)
    rows = np.concatenate([batches.of_step(step) for step in range(5)])
    assert sorted(rows[:10]) == sorted(rows[10:]) == list(range(10))
    assert rows[:10].tolist() != rows[10:].tolist()


def rates(pace, clock):
    found = []
    while (progress := pace.progress(clock(pace.step))) < 1:
        found.append(pace.rate(progress))
        pace.step += 1
    return found


@pytest.mark.parametrize("decay", ["linear", "cosine", "step"])
def test_a_schedule_fits_the_clock_and_repeats_without_one(decay):
    timed = rates(pace := Pace(10**6, 5, decay), lambda step: step / 200)
    assert 180 <= len(timed) <= 200
    assert timed[0] < timed[5] == 1 > 20 * timed[-1]
    assert rates(Pace(pace.steps, 5, decay), lambda step: 0) == timed


def test_a_slowdown_hurries_the_schedule_to_its_end():
    timed = rates(pace := Pace(10**6, 0, "linear"), lambda step: max(step / 200, (step - 75) / 50))
    assert pace.is_hurried
    assert len(timed) == 125
    assert timed[-1] < 0.05


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_mixed_precision_learns_as_full_precision_does(device):
    if device != "cpu" and not getattr(torch, device).is_available():
        pytest.skip(f"no {device} here")
    hardware = Hardware.of(device, "auto")
    for dtype in {hardware.dtype, torch.float16 if device == "cuda" else torch.bfloat16}:
        _, reports = run([phase_of(nn.Linear(3, 1).to(device))], 80, replace(hardware, dtype=dtype))
        assert reports[-1].losses[0] < 0.01


def test_a_linear_layer_as_a_convolution_gives_the_same():
    layer, x = nn.Linear(128, 96), torch.randn(8, 50, 128)
    with torch.no_grad():
        with CPU.computing():
            rerouted = layer(x)
        torch.testing.assert_close(rerouted, layer(x))


def test_a_killed_fit_resumes_to_the_same_model(tmp_path, monkeypatch):
    options, path = quick("cnn", augment="shift"), tmp_path / "fit.checkpoint"
    whole, steps, update = fw.fit(stripes(), method="cnn", options=options), [], Loop._update

    def killed_at_25(loop, phase):
        steps.append(loop.pace.step)
        if len(steps) == 26:
            raise SystemExit
        update(loop, phase)

    monkeypatch.setattr(journal, "INTERVAL", 0)
    monkeypatch.setattr(journal, "SAVING_SHARE", math.inf)
    monkeypatch.setattr(Loop, "_update", killed_at_25)
    with pytest.raises(SystemExit):
        fw.fit(stripes(), method="cnn", options=options | {"checkpoint": str(path)})
    resumed = fw.fit(stripes(), method="cnn", options=options | {"checkpoint": str(path)})
    assert steps[26:] == list(range(25, 40))
    np.testing.assert_array_equal(
        resumed.predict_proba(stripes()[0]), whole.predict_proba(stripes()[0])
    )
    assert not path.exists()


def test_a_file_that_is_no_checkpoint_is_kept(tmp_path):
    (path := tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(fw.FitwrightError, match="would be overwritten"):
        fw.fit(stripes(), method="cnn", options={"checkpoint": str(path)})
    assert path.read_text() == "years of work"


def test_two_processes_learn_what_one_does_with_twice_the_batch(here):
    x, y = stripes()
    np.savez("data.npz", x=x, y=y)
    options = quick("cnn", batch_norm=False, dropout=0, optimizer="sgd", device="cpu", steps=12)
    settings = [f"--set={name}={value}" for name, value in (options | {"batch_size": 8}).items()]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    fit = ["-m", "fitwright", "fit", "data.npz", "--method=cnn", *settings]
    subprocess.run([sys.executable, *launch, *fit], check=True, timeout=120)
    together, alone = fw.load("data.fw"), fw.fit((x, y), method="cnn", options=options)
    assert "2 processes" in together.record.network.hardware
    np.testing.assert_allclose(together.predict_proba(x), alone.predict_proba(x), atol=1e-3)


def test_shifts_and_flips_move_whole_pixels():
    x = torch.zeros(200, 2, 25, 25)
    x[:, :, 12, 6] = 1
    _, _, rows, columns = augmented(x, ["shift", "flip"]).nonzero().T
    assert len(rows) == 400
    assert set(rows.tolist()) == {10, 11, 12, 13, 14}
    assert set(columns.tolist()) == {4, 5, 6, 7, 8, 16, 17, 18, 19, 20}


def test_mel_bands_are_the_usual_ones():
    from transformers.audio_utils import mel_filter_bank

    np.testing.assert_allclose(
        mel_bands(32, 256, 8000).T, mel_filter_bank(129, 32, 0, 4000, 8000), atol=1e-4
    )


def test_extreme_eigenvalues_are_those_of_the_whole_hessian():
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))
    names, shapes = zip(
        *((name, weight.shape) for name, weight in net.named_parameters()), strict=True
    )

    def loss_at(flat):
        parts = map(torch.reshape, flat.split([shape.numel() for shape in shapes]), shapes)
        return (
            (torch.func.functional_call(net, dict(zip(names, parts, strict=True)), X) - Y)
            .square()
            .mean()
        )

    hessian = torch.autograd.functional.hessian(
        loss_at, nn.utils.parameters_to_vector(net.parameters())
    )
    values = torch.linalg.eigvalsh(hessian).tolist()
    found = curvature(net, lambda net: squared(net, (X, Y), 0))
    assert (found.least, found.greatest) == pytest.approx((values[0], values[-1]), rel=1e-2)
    assert float(found.downhill @ hessian @ found.downhill) == pytest.approx(values[0], rel=1e-2)
