"""`dxm2vts doctor`: what is installed, which device is used and why, and whether it works."""

from dxm2vts.cli.options import Device
from dxm2vts.errors import InputError

_LIBRARIES = ("dxm2vts", "torch", "torchvision", "cupy", "numba", "numpy", "opencv", "av")


def doctor(device: Device = "auto") -> None:
    """Say which device is used and why, and run a self-test on it."""
    import platform
    from importlib.metadata import distributions

    import torch

    from dxm2vts.backend.device import choose_device, cuda_obstacle
    from dxm2vts.cli.selftest import CHECKS

    installed = {f"{found.name} {found.version}" for found in distributions() if _is_ours(found.name)}
    print(f"Python     {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"Libraries  {', '.join(sorted(installed))}")
    chosen = choose_device(device)
    if chosen.type == "cuda":
        card = torch.cuda.get_device_properties(chosen)
        why = f"{card.name}, {card.total_memory >> 20} MiB, sm_{card.major}{card.minor}, CUDA {torch.version.cuda}"
    else:
        obstacle = "it was asked for" if device.strip().lower() == "cpu" else cuda_obstacle()
        why = f"{torch.get_num_threads()} threads, because {obstacle}"
    print(f"Device     {chosen}: {why}")

    print("Self-test  (a first run compiles the kernels)", flush=True)
    failed = []
    for name, check in CHECKS.items():
        try:
            passed, finding = check(chosen)
        except Exception as error:  # Whatever is broken, the other checks still tell how far it reaches.
            passed, finding = False, f"{type(error).__name__}: {error}"
        print(f"  {'ok' if passed else 'FAILED':6} {name}: {finding}", flush=True)
        if not passed:
            failed.append(name)
    if failed:
        raise InputError(f"the self-test failed on {chosen}: {', '.join(failed)}")


def _is_ours(distribution: str | None) -> bool:
    return (distribution or "").lower().split("-")[0] in _LIBRARIES
