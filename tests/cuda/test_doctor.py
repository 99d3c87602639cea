"""`dxm2vts doctor` and its self-test."""

import pytest
import torch

from dxm2vts.errors import InputError


@pytest.fixture
def selftest():
    pytest.importorskip("torchvision")
    return pytest.importorskip("dxm2vts.cli.selftest")


@pytest.fixture
def doctor(selftest):
    for module in ("av", "typer"):
        pytest.importorskip(module)
    return pytest.importorskip("dxm2vts.cli.commands.doctor").doctor


@pytest.mark.parametrize("name", ["keying", "clustering", "compositing"])
def test_the_self_test_passes_on_the_cuda_path(cuda_backend, selftest, name):
    passed, finding = selftest.CHECKS[name](cuda_backend)
    assert passed, finding


def test_doctor_names_versions_device_and_reason(doctor, capsys):
    doctor("cpu")
    report = capsys.readouterr().out
    assert f"torch {torch.__version__.split('+')[0]}" in report
    assert "cpu: " in report
    assert "because it was asked for" in report
    assert report.count("  ok ") == 4


def test_doctor_reports_wrong_results_and_crashes_and_goes_on(doctor, selftest, monkeypatch, capsys):
    monkeypatch.setattr(selftest, "segment", lambda frames: selftest.Matte(frames[:, 0]))
    monkeypatch.setattr(selftest, "Damascene", None)
    with pytest.raises(InputError, match=r"failed on cpu: keying, compositing$"):
        doctor("cpu")
    report = capsys.readouterr().out
    assert "FAILED compositing: TypeError" in report
    assert report.count("  ok ") == 2
