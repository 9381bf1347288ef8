import shutil
import subprocess

import pytest
import yaml


@pytest.fixture(scope="session")
def manifests(pytestconfig):
    """What `kubectl apply -k k8s` would send, by name."""
    if not shutil.which("kubectl"):
        pytest.skip("kubectl is not on PATH")
    built = subprocess.check_output(["kubectl", "kustomize", pytestconfig.rootpath / "k8s"])
    return {each["metadata"]["name"]: each for each in yaml.safe_load_all(built)}


@pytest.fixture(scope="session")
def node_types(manifests):
    """The survey's cluster, as Ray's autoscaler reads it from KubeRay."""
    from ray.autoscaler._private.kuberay.autoscaling_config import (
        _derive_autoscaling_config_from_ray_cr,
    )

    survey = manifests["survey"]
    cluster = {"metadata": survey["metadata"], "spec": survey["spec"]["rayClusterSpec"]}
    return _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
