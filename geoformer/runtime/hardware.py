"""The device and number formats that are fast here."""

import os
from typing import Literal, get_args

import torch

from data_pipelines.errors import InputError

Precision = Literal["int8", "bf16", "fp16", "fp32"]
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def choose_hardware(device: str | None = None, precision: str | None = None) -> tuple[torch.device, Precision]:
    """The named device and precision, or else the fastest, for CLIP's index and the road finder."""
    chosen = choose_device(device)
    return chosen, choose_precision(chosen, precision, bears_7_bits=True)


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else a CUDA GPU if there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(1, device=device)
    except RuntimeError, AssertionError:
        raise InputError(f"there is no device {name!r} here; try cpu") from None
    return device


def float_precision(device: torch.device) -> Precision:
    """The fastest floating-point format. Without its own instructions, bf16 is slower than fp32."""
    if device.type == "cuda":
        return "fp16"
    return "bf16" if device.type == "cpu" and _cpu_has("avx512_bf16", "amx_bf16") else "fp32"


def trains_in_bf16(device: torch.device) -> bool:
    """Training is otherwise in fp32. In fp16 it overflows, and the road finder diverges within 1,000 steps."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).major >= 8
    return float_precision(device) == "bf16"


def has_vnni() -> bool:
    return _cpu_has("avx512_vnni", "avx_vnni", "amx_int8")


def choose_precision(device: torch.device, name: str | None = None, bears_7_bits: bool = False) -> Precision:
    """The named precision, or else the fastest. Without VNNI, int8 is only for models that bear 7-bit weights."""
    has_int8 = device.type == "cpu" and (has_vnni() or (bears_7_bits and torch.cpu.get_capabilities().get("avx2")))
    if name is None:
        return "int8" if has_int8 else float_precision(device)
    if name == "int8" and not has_int8:
        raise InputError("int8 needs a CPU with VNNI instructions, or for most models AVX2; leave --precision out")
    for precision in get_args(Precision):
        if precision == name:
            return precision
    raise InputError(f"unknown precision {name!r}; choose from {', '.join(get_args(Precision))}")


def arithmetic(device: str | None, precision: str | None) -> str:
    """In words, all that decides which numbers a model computes in here. It refuses what this machine lacks."""
    chosen, fastest = choose_hardware(device, precision)
    if precision not in (None, "int8"):
        return fastest
    weights = "7-bit int8" if fastest == "int8" and not has_vnni() else fastest
    return f"{' and '.join(dict.fromkeys([weights, float_precision(chosen)]))} on {chosen.type}"


def _cpu_has(*instructions: str) -> bool:
    """Whether oneDNN, which can be held to an older instruction set, may use one of these."""
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA", os.environ.get("DNNL_MAX_CPU_ISA", "ALL")).upper()
    if ceiling in ("SSE41", "AVX", "AVX2", "AVX512_CORE") or (ceiling.endswith("VNNI") and "bf16" in instructions[0]):
        return False
    capabilities = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(capabilities.get(name) for name in instructions)
