"""What Linux tells of the board: on a Jetson its release, power mode, clocks, temperature and power."""

import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# By L4T release.
_JETPACKS = {
    (32,): "4",
    (35,): "5",
    (36, 2): "6.0",
    (36, 3): "6.0",
    (36, 4): "6.1 or 6.2",
    (36,): "6",
    (38,): "7",
    (39,): "7",
}
_GPU_NODES = ("gv11b", "ga10b", "gpu", "gpu-gpc-0")
_OFFLINE = -256_000


@dataclass(frozen=True)
class Board:
    root: Path = Path("/")

    @property
    def model(self) -> str | None:
        return self._read("sys/firmware/devicetree/base/model") or self._read("proc/device-tree/model")

    @property
    def is_jetson(self) -> bool:
        return bool(self.l4t or "nvidia,tegra" in (self._read("proc/device-tree/compatible") or ""))

    @property
    def l4t(self) -> tuple[int, ...] | None:
        match = re.search(r"R(\d+) \(release\), REVISION: ([\d.]*\d)", self._read("etc/nv_tegra_release") or "")
        return tuple(map(int, f"{match[1]}.{match[2]}".split("."))) if match else None

    @property
    def jetpack(self) -> str | None:
        return _JETPACKS.get(release[:2], _JETPACKS.get(release[:1])) if (release := self.l4t) else None

    @property
    def has_video_decoder(self) -> bool:
        return any(self.root.glob("usr/lib/aarch64-linux-gnu/gstreamer-1.0/libgstnvvideo4linux2.so"))

    @property
    def has_system_tensorrt(self) -> bool:
        return any(self.root.glob("usr/lib/python3*/dist-packages/tensorrt"))

    @property
    def processor(self) -> str:
        match = re.search(r"^(?:model name|CPU part)\s*: (.*)$", self._read("proc/cpuinfo") or "", re.M)
        variant = re.findall(r"^(?:cpu family|model)\s*: (\d+)$", self._read("proc/cpuinfo") or "", re.M)[:2]
        return " ".join([platform.machine(), match[1] if match else platform.processor(), "/".join(variant)]).strip()

    @property
    def power_modes(self) -> dict[int, str]:
        found = re.findall(
            r"^\s*<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)", self._read("etc/nvpmodel.conf") or "", re.M
        )
        return {int(number): name for number, name in found}

    @property
    def power_mode(self) -> str | None:
        match = re.search(r"pmode:(\d+)", self._read("var/lib/nvpmodel/status") or "")
        return self.power_modes.get(int(match[1]), f"mode {int(match[1])}") if match else None

    def cores(self, state: str) -> int:
        """How many are "online" or "present"; 0 if that is not known."""
        spans = re.findall(r"(\d+)(?:-(\d+))?", self._read(f"sys/devices/system/cpu/{state}") or "")
        return sum(int(last or first) - int(first) + 1 for first, last in spans)

    def gpu_megahertz(self, which: str = "cur") -> float | None:
        for folder in sorted(self.root.glob("sys/class/devfreq/*")):
            if folder.name in _GPU_NODES or self._read(folder / "device/of_node/name") in _GPU_NODES:
                return self._number(folder / f"{which}_freq", 1e6)
        return None

    def cpu_megahertz(self) -> float | None:
        paths = self.root.glob("sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_cur_freq")
        return max(filter(None, (self._number(path, 1e3) for path in paths)), default=None)

    def celsius(self) -> float | None:
        """Of the hottest zone."""
        zones = (self._number(path, 1) for path in self.root.glob("sys/devices/virtual/thermal/thermal_zone*/temp"))
        return max((value / 1e3 for value in zones if value is not None and value > _OFFLINE), default=None)

    def throttled(self) -> bool:
        """Whether a thermal limit is holding a clock down."""
        return any(
            re.search("cpufreq|devfreq|throttle", self._read(folder / "type") or "")
            and self._number(folder / "cur_state", 1)
            for folder in self.root.glob("sys/devices/virtual/thermal/cooling_device*")
        )

    def watts(self) -> float | None:
        """The module's input rail where it has one, or else the sum of its rails."""
        rails = {}
        for path in self.root.glob("sys/bus/i2c/devices/*/hwmon/hwmon*/in[0-9]*_label"):
            name, number = self._read(path), path.name[2 : -len("_label")]
            volts, amperes = (self._number(path.with_name(f"{kind}{number}_input"), 1e3) for kind in ("in", "curr"))
            if name not in ("NC", "sum of shunt voltages") and volts and amperes is not None:
                rails[name] = volts * amperes
        # VDDQ_VDD2_1V8AO is fed from another rail that is counted already.
        return rails.get("VDD_IN", sum(watts for name, watts in rails.items() if name != "VDDQ_VDD2_1V8AO")) or None

    def _read(self, path: str | Path) -> str | None:
        with suppress(OSError):  # sensors that are asleep fail to read
            return (self.root / path).read_bytes().decode(errors="replace").strip("\0 \n")
        return None

    def _number(self, path: Path, unit: float) -> float | None:
        with suppress(TypeError, ValueError):
            return int(self._read(path) or "") / unit
        return None
