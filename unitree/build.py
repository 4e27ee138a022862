"""Builds the message packages beside this file, for the stand-in robot and the tests: python unitree/build.py OUT

Run it with a sourced ROS, or in a venv with the `jazzy` and `unitree` extras. Then source OUT/install/setup.bash.
For a real robot, prefer the packages of Unitree's own unitree_ros2.

Any folders after OUT are built as packages too, such as test/interfaces/control_msgs.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy

PACKAGES = [Path(__file__).with_name(name) for name in ("unitree_hg", "unitree_go", "unitree_api")]
PACKAGE_XML = """<package format="3">
  <name>{name}</name><version>0.0.0</version><description>Message layouts.</description>
  <maintainer email="maintainers@example.org">The bfm_ros maintainers</maintainer><license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend><buildtool_depend>rosidl_default_generators</buildtool_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.16)
project({name})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
foreach(package {dependencies})
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {interfaces} DEPENDENCIES {dependencies})
ament_package()
"""


def point_wheels_at_this_python() -> None:
    """The wheels' CMake files name the include folders of the machine that built them."""
    for path in Path(sys.prefix, "share").glob("**/*.cmake"):
        before = path.read_text()
        after = re.sub(r"/opt/python/[^;\"]*/numpy/_?core/include", lambda _: numpy.get_include(), before)
        after = re.sub(r"/opt/python/[^;\"]*/include/python3[.\d]*", lambda _: sysconfig.get_path("include"), after)
        if after != before:
            path.write_text(after)


def write_package(definitions: Path, package: Path) -> None:
    """Makes a CMake package of the .msg and .action files under `definitions`."""
    interfaces = []
    dependencies = set()
    for path in sorted([*definitions.rglob("*.msg"), *definitions.rglob("*.action")]):
        interface = Path(path.suffix[1:], path.name)
        (package / interface.parent).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, package / interface)
        interfaces.append(str(interface))
        dependencies.update(re.findall(r"^(\w+)/", path.read_text(), re.MULTILINE))
    names = {"name": package.name, "interfaces": " ".join(interfaces), "dependencies": " ".join(sorted(dependencies))}
    (package / "package.xml").write_text(PACKAGE_XML.format(**names))
    (package / "CMakeLists.txt").write_text(CMAKE_LISTS.format(**names))


def build(out: Path, packages: list[Path]) -> None:
    """Writes a colcon workspace in `out` with a package for each folder of definitions, and builds it."""
    for definitions in packages:
        write_package(definitions, out / "src" / definitions.name)
    (out / "COLCON_IGNORE").touch()

    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if Path(sys.prefix, "share", "ament_cmake").is_dir():  # ROS came from PyPI
        point_wheels_at_this_python()
        environment |= {"AMENT_PREFIX_PATH": sys.prefix, "CMAKE_PREFIX_PATH": sys.prefix}
    command = [sys.executable, "-m", "colcon", "build", "--base-paths", "src", "--cmake-args", "-DBUILD_TESTING=OFF"]
    subprocess.run([*command, f"-DPython3_EXECUTABLE={sys.executable}"], cwd=out, env=environment, check=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]), [*PACKAGES, *map(Path, sys.argv[2:])])
