"""Names the machine and the libraries that a measurement was made on."""

import platform
import re
import sys
from importlib import metadata
from pathlib import Path

_LIBRARIES = {
    "numba": "Numba",
    "cv2": "OpenCV",
    "albumentations": "Albumentations",
    "keras": "Keras",
    "keras_cv": "KerasCV",
    "tensorflow": "TensorFlow",
    "jax": "JAX",
    "torch": "torch",
}


def hardware() -> str:
    from augbridge.engines.cpu.workers import usable_cores

    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    processor = named[1] if named else platform.processor() or platform.machine()
    return ", ".join([processor, f"{usable_cores()} cores", *_accelerators(), platform.system()])


def _accelerators() -> list[str]:
    """The devices besides the CPU that Keras can use, if it is loaded."""
    if not (keras := sys.modules.get("keras")):
        return []
    framework = sys.modules[keras.backend.backend()]
    if framework.__name__ == "jax":
        return [device.device_kind for device in framework.devices() if device.platform != "cpu"]
    if framework.__name__ == "torch":
        return [framework.cuda.get_device_name(number) for number in range(framework.cuda.device_count())]
    details = framework.config.experimental.get_device_details
    return [details(gpu).get("device_name", "GPU") for gpu in framework.config.list_physical_devices("GPU")]


def software() -> str:
    """The versions of the libraries that are loaded."""
    loaded = ((name, sys.modules.get(module)) for module, name in _LIBRARIES.items())
    versions = [f"{name} {module.__version__}" for name, module in loaded if module]
    return ", ".join(
        [f"augbridge {metadata.version('augbridge')}", f"Python {platform.python_version()}", *versions]
    )
