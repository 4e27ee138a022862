"""Other models to bundles. `export_bundle` is public, and needs the `train` extra."""

from bfm_ros.importers.export import export_bundle

__all__ = ["export_bundle"]
