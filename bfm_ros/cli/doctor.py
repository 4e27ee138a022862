"""`bfm doctor`: checks an install and a running robot, and says how to mend what fails."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from bfm_ros.cli.common import DeviceOption, ModelOption, as_device, console, open_engine, require_ros
from bfm_ros.cli.live import NamespaceOption, connect
from bfm_ros.client.findings import Finding
from bfm_ros.errors import BfmError

_OPTIONAL = {
    "websockets": "install the `viewer` extra for the browser viewer",
    "unitree_hg": "a real G1 and its stand-in need Unitree's messages; see docs/deploy.md",
}


def doctor(
    live: Annotated[bool, typer.Option("--live", help="Fail if no nodes are running.")] = False,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    namespace: NamespaceOption = "",
) -> None:
    """Check the install, the bundle, the network, this computer and any running nodes. Exits 1 on a FAIL."""
    failed = False
    for subject, findings in (("model", _check_model(model, device)), ("ROS", _check_ros(namespace, live))):
        try:
            for verdict, name, text in findings:
                failed |= verdict == "FAIL"
                console.print(f"{verdict:4} {name}: {text}", soft_wrap=True)
        except BfmError as error:
            failed = True
            console.print(f"FAIL {subject}: {error}", soft_wrap=True)
    raise typer.Exit(int(failed))


def _check_model(model: Path | None, device: str) -> Iterator[Finding]:
    from bfm_ros.model.bundle import Bundle
    from bfm_ros.model.networks import OutcomeNetworks, Policy
    from bfm_ros.model.providers import runtime

    yield Finding("ok", "ONNX Runtime", runtime().__version__)
    bundle = Bundle(model)
    yield Finding("ok", "bundle", f"{bundle.path} is whole, with the id {bundle.model_id}")
    engine = open_engine(model, None, "fast", device, None)
    policy = Policy(bundle, as_device(device))
    if bundle.manifest.gdsf:
        OutcomeNetworks(bundle, as_device(device))
    yield Finding("ok", "provider", f"every graph passes its probe check on {policy.provider}")

    took = 1000 * policy.seconds(engine.stand.context)  # ms
    period = 1000 / bundle.manifest.control_rate  # ms
    remedy = "" if took < period / 2 else "; try another --device, or a faster computer"
    yield Finding("FAIL" if remedy else "ok", "policy", f"{took:.2f} ms of the {period:.0f} ms control period{remedy}")


def _check_ros(namespace: str, live: bool) -> Iterator[Finding]:
    require_ros()
    for module, remedy in _OPTIONAL.items():
        if importlib.util.find_spec(module):
            yield Finding("ok", module, "installed")
        else:
            yield Finding("note", module, f"missing: {remedy}")
    from bfm_ros.client.health import examine

    with connect(namespace, timeout=5) as client:
        yield from examine(client, required=live)
