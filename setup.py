import sys
from glob import glob
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

MANIFEST = ElementTree.parse(Path(__file__).with_name("package.xml"))
NAME = MANIFEST.findtext("name")

# ROS and cv_bridge are in package.xml alone, so that pip never shadows those of a ROS installation.
LIBRARIES = [
    "joblib",
    "matplotlib",
    "numba>=0.55",
    "numpy>=1.21",
    "onnxruntime>=1.16",
    "opencv-python-headless>=4.5",
    "pillow",
    "pycocotools",
    "pyyaml",
    "scikit-image>=0.18",
    "scikit-learn>=0.23",
    "scipy",
    "tabulate",
    "threadpoolctl",
    "tqdm",
]
# Under colcon, only package.xml declares dependencies. Humble's Numba imports pkg_resources, which would abort each
# executable because apt's OpenCV is not registered under its PyPI name.
BUILT_BY_COLCON = "install" in sys.argv or "develop" in sys.argv

if sys.version_info >= (3, 15):
    sys.exit(f"{NAME} needs Python 3.10 to 3.14: onnxruntime and scikit-image have no builds for newer versions")

setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    maintainer=MANIFEST.findtext("maintainer"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10,<3.15",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "models/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[] if BUILT_BY_COLCON else LIBRARIES,
    extras_require={
        "accurate": ["torch>=2.2", "transformers>=4.40"],  # for stored `accurate` models of formats 1 and 2
        "bags": ["apsw", "mcap", "rosbags>=0.11.11"],
        "dask": ["dask[distributed]"],
        "rerun": ["rerun-sdk"],
        "test": ["hypothesis", "mcap-ros2-support", "pytest"],
        "train": ["onnx", "timm>=1.0.8", "torch>=2.9", "transformers>=4.56"],
    },
    entry_points={
        "console_scripts": [
            f"ddcrp = {NAME}.cli.main:main",
            f"proposals_node = {NAME}.ros.main:main",
        ]
    },
    zip_safe=False,
)
