"""The manifests, the image and the launcher files, against schemas and against the package."""

import re
import shlex
from pathlib import Path

import kubernetes_validate
import pytest
import ray
import typer
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.autoscaler.tags import TAG_RAY_CLUSTER_NAME
from ray.serve.schema import ServeDeploySchema

import bladeray
from bladeray import offline
from bladeray.cli.main import app
from bladeray.distributed.endpoint.deployments import EndpointSettings
from bladeray.models.backbone import DINOV2

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "k8s/Dockerfile").read_text()
IMAGE = f"registry.example.com/bladeray:{bladeray.__version__}"
KUBERNETES = "1.33"


def cluster_of(workload):
    return workload["spec"].get("rayClusterSpec") or workload["spec"]["rayClusterConfig"]


@pytest.mark.parametrize("name", ["survey", "train", "sweep", "endpoint"])
def test_every_pod_is_valid_unprivileged_and_of_this_version(manifests, name):
    cluster = cluster_of(manifests[name])
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    pods = [group["template"]["spec"] for group in groups]
    if name != "endpoint":
        pods.append(manifests[name]["spec"]["submitterPodTemplate"]["spec"])

    assert cluster["rayVersion"].split(".")[:2] == ray.__version__.split(".")[:2]
    assert cluster["authOptions"] == {"mode": "token"}
    for spec in pods:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        kubernetes_validate.validate(pod, KUBERNETES, strict=True)
        (container,) = spec["containers"]
        assert container["image"] == IMAGE
        assert spec["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["allowPrivilegeEscalation"] is False


def test_only_the_endpoint_is_open_to_other_namespaces(manifests):
    policy = manifests["ray-ports-stay-inside"]
    kubernetes_validate.validate(policy, KUBERNETES, strict=True)
    open_rules = [rule for rule in policy["spec"]["ingress"] if "from" not in rule]
    assert (policy["spec"]["podSelector"], open_rules) == ({}, [{"ports": [{"port": 8000}]}])


def test_ray_reads_gpu_workers_that_start_at_zero(node_types):
    assert (node_types["gpu"]["min_workers"], node_types["gpu"]["resources"]["GPU"]) == (0, 1)
    assert node_types["headgroup"]["resources"]["CPU"] == 0


@pytest.mark.parametrize("name", ["survey", "train", "sweep"])
def test_each_job_is_a_valid_command_that_asks_for_cuda(manifests, name):
    _, script, *arguments = shlex.split(manifests[name]["spec"]["entrypoint"])
    command = typer.main.get_command(app).commands[Path(script).stem]
    if hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    assert (ROOT / script).is_file()
    assert command.make_context(name, arguments).params["device"] == "cuda"


def test_the_serve_config_is_valid(manifests):
    config = yaml.safe_load(manifests["endpoint"]["spec"]["serveConfigV2"])
    parsed = ServeDeploySchema.model_validate(config)
    # Serve passes over keys that it does not know.
    assert config.keys() <= ServeDeploySchema.model_fields.keys()
    assert config["http_options"].keys() <= type(parsed.http_options).model_fields.keys()
    assert EndpointSettings(**parsed.applications[0].args).device == "cuda"


def test_the_image_agrees_with_the_package(manifests):
    pinned_ray = re.search(r"^ray==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert cluster_of(manifests["survey"])["rayVersion"] == pinned_ray[1]
    assert f"ARG BACKBONE={DINOV2}\n" in DOCKERFILE
    for name, value in offline.ENVIRONMENT.items():
        assert f"{name}={value}" in DOCKERFILE or not name.startswith("RAY_")
    allowed = (ROOT / "k8s/Dockerfile.dockerignore").read_text().split()
    for sources in re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE):
        assert all((ROOT / each).exists() and f"!{each}" in allowed for each in sources.split())


@pytest.mark.parametrize("name", ["aws.yaml", "on-premises.yaml"])
def test_a_launcher_file_is_valid_installs_nothing_and_hides_the_dashboard(name):
    config = prepare_config(yaml.safe_load((ROOT / "cluster" / name).read_text()))
    validate_config(config)
    assert config["docker"]["image"] == IMAGE
    assert config["head_setup_commands"] == config["worker_setup_commands"] == []
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]


def test_the_image_finds_gkes_driver_and_the_hardware_decoder():
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in DOCKERFILE
    assert "video" in re.search(r"NVIDIA_DRIVER_CAPABILITIES=(\S+)", DOCKERFILE)[1].split(",")


def test_on_aws_the_head_may_start_workers_with_their_role_and_end_them():
    config = yaml.safe_load((ROOT / "cluster/aws.yaml").read_text())
    template = yaml.safe_load((ROOT / "cluster/aws-roles.yaml").read_text())
    parts = {name: each["Properties"] for name, each in template["Resources"].items()}
    roles = {x["InstanceProfileName"]: x["Roles"][0]["Ref"] for x in parts.values() if "Roles" in x}
    head, worker = (
        roles[config["available_node_types"][name]["node_config"]["IamInstanceProfile"]["Name"]]
        for name in ("head", "gpu")
    )
    statements = parts[head]["Policies"][0]["PolicyDocument"]["Statement"]
    allowed = {action: each for each in statements for action in each["Action"]}

    assert allowed["iam:PassRole"]["Resource"] == {"Fn::GetAtt": [worker, "Arn"]}
    assert allowed["ec2:TerminateInstances"]["Condition"]["StringEquals"] == {
        f"ec2:ResourceTag/{TAG_RAY_CLUSTER_NAME}": config["cluster_name"]
    }
    assert "Policies" not in parts[worker]
