# make sim ARGS='method:=ols'    launch arguments
# make test EXTRAS=train         also install torch, and test training and importing
# make test GRAPHS=2             two running graphs at a time, where there are cores to spare
# make setup RUNTIME=gpu         ONNX Runtime's CUDA build; remove .venv before you switch
RUNTIME ?= cpu
EXTRAS ?=
ARGS ?=
GRAPHS ?= 1

# A sourced ROS is used as it is, with the system's Python. Without one, rclpy comes from PyPI, and the Python is that of
# .python-version if it is installed: the newest for which there are builds of ONNX Runtime and ROS.
NEWEST := $(shell cat .python-version)
PYTHON ?= $(if $(ROS_DISTRO),env PYENV_VERSION=system python3,$(or $(shell command -v python$(NEWEST)),python3))
TOO_NEW := ONNX Runtime and ROS have no builds for this Python yet. Install Python $(NEWEST), or choose an older one with PYTHON=
comma := ,
ALL_EXTRAS := $(RUNTIME),viewer,pictures,test$(if $(ROS_DISTRO),,$(comma)kilted)$(if $(EXTRAS),$(comma)$(EXTRAS))
BIN := .venv/bin
# The pytest plugins that a sourced ROS brings do not load under a current pytest.
PYTEST := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest
# Each worker takes the next whole file as it finishes one, since a file's tests share their nodes and models.
ROBOT ?= g1
WORKERS := --quiet -p xdist --dist=loadfile --numprocesses
STAMP := .venv/installed-$(subst $(comma),-,$(ALL_EXTRAS))

.PHONY: setup sim standin test test-graphs test-rest lint format

setup: $(STAMP)

# A venv keeps the Python that made it. Its pip is upgraded, since Python 3.10's takes ten minutes to resolve the ROS wheels.
.venv/COLCON_IGNORE .venv-standin/COLCON_IGNORE:
	@$(PYTHON) -c 'import sys; sys.version_info[:2] <= ($(subst .,$(comma),$(NEWEST))) or sys.exit("$(TOO_NEW)")'
	$(PYTHON) -m venv --upgrade-deps $(if $(ROS_DISTRO),--system-site-packages) $(@D)
	touch $@

# pip does not compile an editable package. Where PYTHONDONTWRITEBYTECODE is set, each node would do so at every start.
$(STAMP): setup.py | .venv/COLCON_IGNORE
	$(BIN)/python -m pip install --editable '.[$(ALL_EXTRAS)]' $(if $(filter humble,$(ROS_DISTRO)),'numpy<2')
	$(BIN)/python -m compileall -q bfm_ros
	touch $@

sim: setup
	@exec $(BIN)/bfm launch sim viewer:=true $(ARGS)

# The Unitree bridge against a simulated ROBOT. Unitree's messages build on the Jazzy wheels only, so it has its own venv.
standin: .venv-standin/ready
	@bash -c 'source .venv-standin/messages/install/setup.bash && exec .venv-standin/bin/bfm launch $(ROBOT)_standin viewer:=true $(ARGS)'

.venv-standin/ready: setup.py | .venv-standin/COLCON_IGNORE
	.venv-standin/bin/python -m pip install --editable '.[cpu,viewer$(if $(ROS_DISTRO),,$(comma)jazzy$(comma)unitree)]'
	.venv-standin/bin/python unitree/build.py .venv-standin/messages
	touch $@

# The tests of running nodes mostly wait for the clock, so the rest run beside them, and yield to them.
test: setup
	$(if $(ARGS),$(PYTEST) $(ARGS),$(MAKE) --jobs=2 --keep-going test-graphs test-rest)

test-graphs: setup
	$(PYTEST) $(WORKERS)=$(GRAPHS) test/ros

test-rest: setup
	nice -n 19 env $(PYTEST) $(WORKERS)=2 --ignore=test/ros

lint:
	$(MAKE) setup EXTRAS=train,lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format:
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
