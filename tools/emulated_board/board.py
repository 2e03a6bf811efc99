"""A Jetson's CPU side under qemu: its architecture, Python, kernel name and offline cores. It has no GPU."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from trtface import files

HOME = files.cache_folder().with_name("trtface-emulated-board")
_CHECKOUT = Path(__file__).parents[2]
_DEBIAN = HOME / "debian"
# Like JetPack's, this OpenCV is 4.8 and built against NumPy 1.
_JETPACK_PACKAGES = ("numpy==1.26.4", "opencv-python-headless==4.8.1.78")
_CLUSTER = 4  # cores
_CORTEX_A78AE = {
    "Features": "fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp",
    "CPU implementer": "0x41",
    "CPU architecture": "8",
    "CPU variant": "0x0",
    "CPU part": "0xd42",
    "CPU revision": "1",
}


@dataclass(frozen=True)
class JetPack:
    python: str
    kernel: str
    l4t: str


JETPACKS = {
    "6": JetPack("3.10", "5.15.148-tegra", "R36 (release), REVISION: 4.3"),
    "7": JetPack("3.12", "6.8.12-tegra", "R39 (release), REVISION: 2.0"),
}


@dataclass(frozen=True)
class EmulatedBoard:
    jetpack: JetPack
    online: int
    present: int

    @property
    def _environment(self) -> Path:
        return HOME / f"python-{self.jetpack.python}"

    def install(self) -> None:
        """With the board's own pip, so that pyproject.toml's markers are read as a Jetson would read them."""
        if not (_DEBIAN / "usr").exists():
            _DEBIAN.mkdir(parents=True, exist_ok=True)
            subprocess.run(["apt-get", "download", "qemu-user-static", "libc6-arm64-cross"], cwd=_DEBIAN, check=True)
            for package in _DEBIAN.glob("*.deb"):
                subprocess.run(["dpkg", "--extract", package, _DEBIAN], check=True)
        if not self._environment.exists():
            create = ["micromamba", "create", "--quiet", "--yes", "--platform", "linux-aarch64", "-c", "conda-forge"]
            packages = [f"python={self.jetpack.python}", "pip", "libstdcxx"]
            subprocess.run([*create, "--prefix", self._environment, *packages], check=True)
        pip = ("-m", "pip", "install", "--quiet", "--no-compile", "--only-binary", ":all:")
        with tempfile.TemporaryDirectory() as folder:
            build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
            subprocess.run(build, cwd=_CHECKOUT, check=True)
            (wheel,) = Path(folder).glob("*.whl")
            if not any(self._environment.glob("lib/python*/site-packages/cv2")):
                self.python(*pip, *_JETPACK_PACKAGES)
            self.python("-m", "pip", "uninstall", "--quiet", "--yes", "trtface")
            self.python(*pip, wheel)

    def python(self, *arguments: object) -> str:
        """What the board's Python prints to stdout."""
        with tempfile.TemporaryDirectory() as root:  # qemu looks below this first for every absolute path
            self._plant(Path(root))
            qemu = [_DEBIAN / "usr/bin/qemu-aarch64-static", "-cpu", "cortex-a76", "-r", self.jetpack.kernel]
            libraries = ["-L", root, "-E", f"LD_LIBRARY_PATH={self._environment / 'lib'}"]
            command = [*qemu, *libraries, self._environment / f"bin/python{self.jetpack.python}", "-I", *arguments]
            result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if result.returncode:
            raise RuntimeError(f"exit status {result.returncode}: {result.stderr[-2000:]}")
        return result.stdout

    def _plant(self, root: Path) -> None:
        cpus = "sys/devices/system/cpu"
        tree = {
            "etc/nv_tegra_release": f"# {self.jetpack.l4t}",
            f"{cpus}/kernel_max": "255",
            f"{cpus}/online": f"0-{self.online - 1}",
            f"{cpus}/present": f"0-{self.present - 1}",
            f"{cpus}/possible": f"0-{self.present - 1}",
            "proc/cpuinfo": "",
        }
        tree |= {f"{cpus}/cpu{core}/online": str(int(core < self.online)) for core in range(self.present)}
        for core in range(self.online):  # the kernel describes only these
            first = core - core % _CLUSTER
            about = {
                "cpufreq/cpuinfo_min_freq": 115_200,
                "cpufreq/cpuinfo_max_freq": 1_728_000,
                "topology/core_id": core % _CLUSTER,
                "topology/physical_package_id": core // _CLUSTER,
                "topology/core_siblings_list": f"{first}-{min(first + _CLUSTER, self.online) - 1}",
            }
            tree |= {f"{cpus}/cpu{core}/{name}": str(value) for name, value in about.items()}
            fields = {"processor": core, **_CORTEX_A78AE}
            tree["proc/cpuinfo"] += "".join(f"{name}\t: {value}\n" for name, value in fields.items()) + "\n"
        for name, text in tree.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        for name in ("lib", "lib64"):
            (root / name).symlink_to(_DEBIAN / "usr/aarch64-linux-gnu/lib")
