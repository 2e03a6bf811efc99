"""Made-up Jetson file trees."""

GPU = "sys/class/devfreq/17000000.gpu"
RAILS = "sys/bus/i2c/devices/1-0040/hwmon/hwmon1"
THERMAL = "sys/devices/virtual/thermal"
ORIN_NANO = {
    "sys/firmware/devicetree/base/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
    "proc/device-tree/compatible": "nvidia,p3768-0000+p3767-0005\0nvidia,tegra234\0",
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic, EABI: aarch64\n",
    "var/lib/nvpmodel/status": "pmode:0000",
    "etc/nvpmodel.conf": "# < POWER_MODEL ID=id_num NAME=mode_name >\n< POWER_MODEL ID=0 NAME=15W >\n"
    "< POWER_MODEL ID=1 NAME=25W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n",
    "usr/lib/python3.10/dist-packages/tensorrt/__init__.py": "",
    "usr/lib/aarch64-linux-gnu/gstreamer-1.0/libgstnvvideo4linux2.so": "",
    "sys/class/devfreq/15340000.vic/cur_freq": "115200000",
    f"{GPU}/device/of_node/name": "gpu\0",
    f"{GPU}/cur_freq": "408000000\n",
    f"{GPU}/min_freq": "306000000\n",
    f"{GPU}/max_freq": "612000000\n",
    "sys/devices/system/cpu/online": "0-2,4\n",
    "sys/devices/system/cpu/present": "0-5\n",
    "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": "1497600\n",
    f"{THERMAL}/thermal_zone0/temp": "48500\n",
    f"{THERMAL}/thermal_zone1/temp": "-256000\n",
    f"{THERMAL}/thermal_zone2/temp": "",
    f"{THERMAL}/cooling_device0/type": "cpufreq-cpu0\n",
    f"{THERMAL}/cooling_device0/cur_state": "0\n",
    f"{THERMAL}/cooling_device1/type": "pwm-fan\n",
    f"{THERMAL}/cooling_device1/cur_state": "2\n",
    f"{RAILS}/in1_label": "VDD_IN\n",
    f"{RAILS}/in1_input": "5000\n",
    f"{RAILS}/curr1_input": "1200\n",
    f"{RAILS}/in2_label": "VDD_CPU_GPU_CV\n",
    f"{RAILS}/in2_input": "5000\n",
    f"{RAILS}/curr2_input": "400\n",
}


def plant(root, tree):
    for name, text in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
