"""Models that run without this package: as ONNX, as C, or as an equation in a spreadsheet."""

from automl_ts.deploy.deployment import DeployedModel, Deployment, deploy_run

__all__ = ["DeployedModel", "Deployment", "deploy_run"]
