import torch

from geoformer.runtime.hardware import choose_precision, float_precision

CPU = torch.device("cpu")


def test_holding_onednn_to_avx2_turns_off_the_formats_that_it_would_emulate(monkeypatch):
    monkeypatch.setattr(
        torch.cpu, "get_capabilities", lambda: dict.fromkeys(("avx2", "avx512_vnni", "avx512_bf16"), True)
    )
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "ALL")
    assert (choose_precision(CPU), float_precision(CPU)) == ("int8", "bf16")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert (choose_precision(CPU), float_precision(CPU)) == ("fp32", "fp32")
