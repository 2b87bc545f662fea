import pytest
import torch

from earmark.nn import devices


@pytest.fixture(autouse=True)
def untried_devices():
    yield
    devices.fault_of.cache_clear()
    devices._first_that_works.cache_clear()


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"),
    [(True, False, "cuda"), (False, True, "mps"), (False, False, "cpu")],
)
def test_auto_takes_a_gpu_when_there_is_one(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
    devices._first_that_works.cache_clear()
    assert devices.choose("auto").type == expected


@pytest.mark.slow
def test_a_gpu_without_kernels_is_named_by_doctor_and_passed_over_by_auto(monkeypatch, earmark):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with DSA")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", fail)
    assert devices.choose("auto").type == "cpu"
    with pytest.raises(devices.DeviceUnavailableError, match=r"no kernel image is available\. "):
        devices.choose("cuda")
    [line] = (line for line in earmark("doctor", status=None).out.split("\n") if " device " in line)
    assert line.startswith("warning")
    assert "no kernel image" in line


def test_a_missing_device_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(devices.DeviceUnavailableError, match='no "cuda" device'):
        devices.choose("cuda")


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_is_used_only_where_it_is_native(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    with devices.training_precision(torch.device("cpu")):
        assert (torch.eye(2) @ torch.eye(2)).dtype == dtype


def test_scoring_on_cuda_turns_tf32_off_and_back():
    with devices.inference_precision(torch.device("cuda")):
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32
